// Command train fits a softmax regression to Fisher's Iris data. It prints the
// weights on standard output and their held-out accuracy on standard error.
package main

import (
	_ "embed"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"log"
	"math"
	"slices"
	"strconv"
	"strings"
)

// irisCSV is from R. A. Fisher (1936), through the UCI Machine Learning Repository, CC BY 4.0.
//
//go:embed iris.csv
var irisCSV string

const (
	features     = 4
	holdOutEvery = 5
	steps        = 5000
	learningRate = 0.5
	weightDecay  = 0.001
)

// model scores class c as Bias[c] + Weights[c]·x, where x is in centimetres.
type model struct {
	Classes []string            `json:"classes"`
	Weights [][features]float64 `json:"weights"`
	Bias    []float64           `json:"bias"`
}

type flower struct {
	x     [features]float64
	class int
}

type dataset struct {
	classes        []string
	train, heldOut []flower
}

func main() {
	data, err := load(irisCSV)
	if err != nil {
		log.Fatal(err)
	}
	m := fit(data.classes, data.train)
	out, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(out))
	log.SetFlags(0)
	log.Printf("correct: %d of %d held out, %d of %d trained on",
		m.correct(data.heldOut), len(data.heldOut), m.correct(data.train), len(data.train))
}

// load holds out every fifth row. The rows are sorted by species, so each gives the same share.
func load(text string) (dataset, error) {
	r := csv.NewReader(strings.NewReader(text))
	r.FieldsPerRecord = features + 1
	rows, err := r.ReadAll()
	if err != nil {
		return dataset{}, err
	}
	var d dataset
	for i, row := range rows {
		species := strings.TrimPrefix(row[features], "Iris-")
		if !slices.Contains(d.classes, species) {
			d.classes = append(d.classes, species)
		}
		f := flower{class: slices.Index(d.classes, species)}
		for j := range f.x {
			if f.x[j], err = strconv.ParseFloat(row[j], 64); err != nil {
				return dataset{}, fmt.Errorf("row %d: %w", i+1, err)
			}
		}
		if (i+1)%holdOutEvery == 0 {
			d.heldOut = append(d.heldOut, f)
		} else {
			d.train = append(d.train, f)
		}
	}
	return d, nil
}

func newModel(classes []string) model {
	return model{classes, make([][features]float64, len(classes)), make([]float64, len(classes))}
}

// fit runs full-batch gradient descent from zero, so it needs no random numbers.
func fit(classes []string, flowers []flower) model {
	scaled, mean, deviation := standardize(flowers)
	m := newModel(classes)
	for range steps {
		m.descend(scaled)
	}
	// Fold the scaling into the weights, so that the server takes plain centimetres.
	for c := range classes {
		for j := range features {
			w := m.Weights[c][j] / deviation[j]
			m.Bias[c] -= w * mean[j]
			m.Weights[c][j] = round(w)
		}
		m.Bias[c] = round(m.Bias[c])
	}
	return m
}

func round(v float64) float64 { return math.Round(v*1e6) / 1e6 }

func standardize(flowers []flower) (scaled []flower, mean, deviation [features]float64) {
	scaled = slices.Clone(flowers)
	n := float64(len(flowers))
	for j := range features {
		for _, f := range flowers {
			mean[j] += f.x[j] / n
		}
		var variance float64
		for _, f := range flowers {
			variance += (f.x[j] - mean[j]) * (f.x[j] - mean[j]) / n
		}
		deviation[j] = math.Sqrt(variance)
		for i, f := range flowers {
			scaled[i].x[j] = (f.x[j] - mean[j]) / deviation[j]
		}
	}
	return scaled, mean, deviation
}

// descend takes one step down the gradient of the mean cross-entropy.
func (m model) descend(flowers []flower) {
	gradient := newModel(m.Classes)
	for _, f := range flowers {
		miss := m.probabilities(f.x)
		miss[f.class]--
		for c, e := range miss {
			gradient.Bias[c] += e
			for j, v := range f.x {
				gradient.Weights[c][j] += e * v
			}
		}
	}
	n := float64(len(flowers))
	for c := range m.Classes {
		m.Bias[c] -= learningRate * gradient.Bias[c] / n
		for j, w := range m.Weights[c] {
			m.Weights[c][j] -= learningRate * (gradient.Weights[c][j]/n + weightDecay*w)
		}
	}
}

func (m model) probabilities(x [features]float64) []float64 {
	p := slices.Clone(m.Bias)
	var sum float64
	for c := range p {
		for j, v := range x {
			p[c] += m.Weights[c][j] * v
		}
		p[c] = math.Exp(p[c])
		sum += p[c]
	}
	for c := range p {
		p[c] /= sum
	}
	return p
}

func (m model) correct(flowers []flower) int {
	n := 0
	for _, f := range flowers {
		if p := m.probabilities(f.x); p[f.class] == slices.Max(p) {
			n++
		}
	}
	return n
}
