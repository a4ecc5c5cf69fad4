module github.com/slipway-ml/slipway/test

go 1.26.8
