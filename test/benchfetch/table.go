package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
)

func (c *client) sorted(of func(sample) float64) []float64 {
	var values []float64
	for _, s := range c.samples {
		values = append(values, of(s))
	}
	slices.Sort(values)
	return values
}

func median(sorted []float64) float64 {
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// results are by client.
type results map[string]sample

// of has NaN for a client that did not run.
func (r results) of(name string) sample {
	if s, ok := r[name]; ok {
		return s
	}
	return sample{wall: math.NaN(), rssMiB: math.NaN()}
}

// target is a figure that must not exceed its bound.
type target struct {
	name          string
	figure, bound float64
}

func (r results) targets() []target {
	var targets []target
	for _, name := range []string{fromS3, fromMD5, fromHub} {
		wall, slow := r.of(name).wall, aws
		if name == fromHub {
			slow = hf
		}
		targets = append(targets,
			target{name + ": time / the faster of s5cmd and rclone", wall / min(r.of(s5cmd).wall, r.of(rclone).wall), 1},
			target{name + ": time / " + slow, wall / r.of(slow).wall, 1.0 / 3},
			target{name + ": time / " + plainWrite, wall / r.of(plainWrite).wall, 1.2})
	}
	return append(targets,
		target{"peak MiB at 2 GiB", max(r.of(fromS3).rssMiB, r.of(fromMD5).rssMiB, r.of(fromHub).rssMiB), 128},
		target{"peak MiB at 20 GiB", r.of(huge).rssMiB, 128},
		target{"time for 20,000 files / 2,000 (linear, within a tenth)", r.of(many).wall / r.of(few).wall, 11})
}

func printTable(out io.Writer, clients []*client) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "CLIENT\tMEDIAN S\tRANGE\tCPU S\tPEAK MIB")
	r := results{}
	for _, c := range clients {
		if len(c.samples) == 0 {
			continue
		}
		walls := c.sorted(func(s sample) float64 { return s.wall })
		s := sample{
			wall:   median(walls),
			cpu:    median(c.sorted(func(s sample) float64 { return s.cpu })),
			rssMiB: slices.Max(c.sorted(func(s sample) float64 { return s.rssMiB })),
		}
		r[c.name] = s
		usage := "-\t-"
		if c.command != nil {
			usage = fmt.Sprintf("%.2f\t%.0f", s.cpu, s.rssMiB)
		}
		fmt.Fprintf(w, "%s\t%.2f\t%.2f-%.2f\t%s\n", c.name, s.wall, walls[0], slices.Max(walls), usage)
	}
	fmt.Fprintln(w, "\t\t\t\nTARGET\tFIGURE\tAT MOST\t")
	for _, t := range r.targets() {
		switch {
		case math.IsNaN(t.figure):
			fmt.Fprintf(w, "%s\t-\t%.2f\tnot measured\n", t.name, t.bound)
		case t.figure <= t.bound:
			fmt.Fprintf(w, "%s\t%.2f\t%.2f\tmet\n", t.name, t.figure, t.bound)
		default:
			fmt.Fprintf(w, "%s\t%.2f\t%.2f\tMISSED\n", t.name, t.figure, t.bound)
		}
	}
	return w.Flush()
}
