package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/slipway-ml/slipway/test/benchwork"
)

// client is one row of the table.
type client struct {
	name, model string
	// command has DIR for where the files go. It is empty for the plain write.
	command []string
	once    bool
	samples []sample
}

type sample struct{ wall, cpu, rssMiB float64 }

const (
	plainWrite = "write and fsync"
	s5cmd      = "s5cmd"
	rclone     = "rclone, tuned"
	aws        = "aws s3 cp"
	hf         = "hf download"
	fromS3     = "slipway, S3"
	fromMD5    = "slipway, S3 with only MD5"
	fromHub    = "slipway, Hub"
	huge       = "slipway, 20 GiB"
	few        = "slipway, 2,000 files"
	many       = "slipway, 20,000 files"
)

func clients(slipway, endpoint string) []*client {
	fetch := func(args string) []string { return append([]string{slipway, "fetch"}, strings.Fields(args)...) }
	return []*client{
		{name: plainWrite, model: "work"},
		{name: fromS3, model: "work", command: fetch("s3://crc/work DIR")},
		{name: s5cmd, model: "work", command: strings.Fields("s5cmd --log error --endpoint-url " + endpoint + " cp s3://crc/work/* DIR/")},
		{name: fromHub, model: "work", command: fetch("hf://bench/work DIR")},
		{name: rclone, model: "work", command: strings.Fields("rclone copy bench:crc/work DIR " +
			"--transfers 32 --multi-thread-streams 8 --multi-thread-chunk-size 16M --ignore-checksum --s3-no-head-object")},
		{name: fromMD5, model: "work", command: fetch("s3://md5/work DIR")},
		{name: aws, model: "work", command: strings.Fields("aws --endpoint-url " + endpoint + " s3 cp --recursive --quiet s3://crc/work DIR")},
		{name: hf, model: "work", command: strings.Fields("hf download bench/work --quiet --local-dir DIR")},
		{name: few, model: "few", command: fetch("s3://crc/few DIR")},
		{name: many, model: "many", command: fetch("s3://crc/many DIR"), once: true},
		{name: huge, model: "huge", command: fetch("s3://crc/huge DIR"), once: true},
	}
}

// measure times one run until its data is on the disk, then checks and removes that.
func (c *client) measure(ctx context.Context, files benchwork.Model, dir string, env []string) error {
	defer os.RemoveAll(dir)
	syscall.Sync()
	var s sample
	var err error
	start := time.Now()
	if c.command == nil {
		err = files.Write(dir)
	} else {
		s, err = c.run(ctx, dir, env)
	}
	syscall.Sync()
	s.wall = time.Since(start).Seconds()
	if err == nil {
		err = files.Verify(dir)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	fmt.Fprintf(os.Stderr, "%-28s %6.2f s\n", c.name, s.wall)
	c.samples = append(c.samples, s)
	return nil
}

func (c *client) run(ctx context.Context, dir string, env []string) (sample, error) {
	cmd := exec.CommandContext(ctx, c.command[0])
	for _, arg := range c.command[1:] {
		cmd.Args = append(cmd.Args, strings.Replace(arg, "DIR", dir, 1))
	}
	cmd.Env = env
	if out, err := cmd.CombinedOutput(); err != nil {
		return sample{}, fmt.Errorf("%w\n%s", err, out)
	}
	state := cmd.ProcessState
	rss := float64(state.SysUsage().(*syscall.Rusage).Maxrss) / (1 << 10)
	if runtime.GOOS == "darwin" {
		rss /= 1 << 10
	}
	return sample{cpu: (state.UserTime() + state.SystemTime()).Seconds(), rssMiB: rss}, nil
}
