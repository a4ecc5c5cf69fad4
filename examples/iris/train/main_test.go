package main

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"
)

func TestCommittedWeightsAreWhatTrainingGives(t *testing.T) {
	data, err := load(irisCSV)
	if err != nil {
		t.Fatal(err)
	}
	if len(data.train) != 120 || len(data.heldOut) != 30 {
		t.Fatalf("%d rows to train on and %d held out, want 120 and 30", len(data.train), len(data.heldOut))
	}
	file, err := os.ReadFile("../model/weights.json")
	if err != nil {
		t.Fatal(err)
	}
	var committed model
	if err := json.Unmarshal(file, &committed); err != nil {
		t.Fatal(err)
	}

	trained := fit(data.classes, data.train)
	// Processors differ in the last bits, as some fuse multiply and add.
	near := func(a, b float64) bool { return math.Abs(a-b) < 1e-4 }
	nearRow := func(a, b [features]float64) bool { return slices.EqualFunc(a[:], b[:], near) }
	if !slices.Equal(committed.Classes, trained.Classes) || !slices.EqualFunc(committed.Bias, trained.Bias, near) ||
		!slices.EqualFunc(committed.Weights, trained.Weights, nearRow) {
		t.Errorf("committed %v\ntrained %v", committed, trained)
	}
	if got := committed.correct(data.heldOut); got != 29 {
		t.Errorf("%d of 30 held-out flowers are right, and the README says 29", got)
	}
}
