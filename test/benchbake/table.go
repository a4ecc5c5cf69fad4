package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
)

func (b *builder) sorted(of func(sample) float64) []float64 {
	var values []float64
	for _, s := range b.samples {
		values = append(values, of(s))
	}
	slices.Sort(values)
	return values
}

// summary has the medians of the times, and the worst of the rest.
func (b *builder) summary() sample {
	median := func(of func(sample) float64) float64 {
		values := b.sorted(of)
		return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	worst := func(of func(sample) float64) float64 { return slices.Max(b.sorted(of)) }
	return sample{
		wall:        median(func(s sample) float64 { return s.wall }),
		cpu:         median(func(s sample) float64 { return s.cpu }),
		registryCPU: median(func(s sample) float64 { return s.registryCPU }),
		editWall:    median(func(s sample) float64 { return s.editWall }),
		rssMiB:      worst(func(s sample) float64 { return s.rssMiB }),
		writtenMiB:  worst(func(s sample) float64 { return s.writtenMiB }),
		editLayers:  worst(func(s sample) float64 { return s.editLayers }),
	}
}

func printTable(out io.Writer, builders []*builder, workMiB float64) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "BUILDER\tMEDIAN S\tRANGE\tCPU S\tREGISTRY CPU S\tPEAK MIB\tWRITTEN MIB\tEDIT S\tLAYERS PUSHED")
	nan := math.NaN()
	r := map[string]sample{gzipped: {wall: nan}, uncompressed: {wall: nan}}
	for _, b := range builders {
		if len(b.samples) == 0 {
			continue
		}
		s, walls := b.summary(), b.sorted(func(s sample) float64 { return s.wall })
		r[b.name] = s
		fmt.Fprintf(w, "%s\t%.2f\t%.2f-%.2f\t%.2f\t%.2f\t%.0f\t%.0f\t%.2f\t%.0f\n",
			b.name, s.wall, walls[0], slices.Max(walls), s.cpu, s.registryCPU, s.rssMiB, s.writtenMiB, s.editWall, s.editLayers)
	}
	fmt.Fprintln(w, "\nTARGET\tFIGURE\tBOUND\t")
	for _, name := range []string{fromS3, fromDisk} {
		s, ran := r[name]
		if !ran {
			continue
		}
		target := func(what string, figure, bound float64, met bool) {
			verdict := map[bool]string{true: "met", false: "MISSED"}[met]
			if math.IsNaN(figure) {
				verdict = "not measured"
			}
			fmt.Fprintf(w, "%s: %s\t%.2f\t%.2f\t%s\n", name, what, figure, bound, verdict)
		}
		atLeast := func(what string, figure, bound float64) { target(what, figure, bound, figure >= bound) }
		atMost := func(what string, figure, bound float64) { target(what, figure, bound, figure <= bound) }
		atLeast("times as fast as "+gzipped, r[gzipped].wall/s.wall, 10)
		atLeast("times as fast as "+uncompressed, r[uncompressed].wall/s.wall, 4)
		atMost("peak MiB", s.rssMiB, 128)
		atMost("bytes written to disk / the model's", s.writtenMiB/workMiB, 0.05)
		atMost("seconds after an edit", s.editWall, 0.5)
		target("layers pushed after an edit", s.editLayers, 1, s.editLayers == 1)
	}
	return w.Flush()
}
