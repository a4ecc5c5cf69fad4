package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
)

// features are sepal length, sepal width, petal length and petal width, in centimetres.
const features = 4

// model is a softmax regression: class c scores Bias[c] + Weights[c]·x.
type model struct {
	name    string
	Classes []string    `json:"classes"`
	Weights [][]float64 `json:"weights"`
	Bias    []float64   `json:"bias"`
}

func loadModel(dir string) (model, error) {
	file := filepath.Join(dir, "weights.json")
	data, err := os.ReadFile(file)
	if err != nil {
		return model{}, fmt.Errorf("cannot read the weights: %w", err)
	}
	var m model
	if err := json.Unmarshal(data, &m); err != nil {
		return model{}, fmt.Errorf("bad weights in %s: %w", file, err)
	}
	ragged := slices.ContainsFunc(m.Weights, func(row []float64) bool { return len(row) != features })
	if n := len(m.Classes); n < 2 || len(m.Weights) != n || len(m.Bias) != n || ragged {
		return model{}, fmt.Errorf("bad weights in %s: want two or more classes, each with %d weights and a bias", file, features)
	}
	return m, nil
}

// predict returns the likeliest class and the probability of each.
func (m model) predict(x []float64) (string, []float32) {
	scores := slices.Clone(m.Bias)
	best := 0
	for c, row := range m.Weights {
		for j, w := range row {
			scores[c] += w * x[j]
		}
		if scores[c] > scores[best] {
			best = c
		}
	}
	// Subtracting the best score keeps Exp from overflowing.
	var sum float64
	for _, score := range scores {
		sum += math.Exp(score - scores[best])
	}
	probabilities := make([]float32, len(scores))
	for c, score := range scores {
		probabilities[c] = float32(math.Exp(score-scores[best]) / sum)
	}
	return m.Classes[best], probabilities
}
