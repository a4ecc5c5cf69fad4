package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

var noBus = skipped("NATS cannot be used")

func processesRun(_ context.Context, s *site) finding {
	running, err := s.running()
	if err != nil {
		return noBus
	}
	counts := map[string]int{}
	for _, one := range running {
		counts[one.Process]++
	}
	var present, absent []string
	for _, process := range Processes {
		if counts[process] == 0 {
			absent = append(absent, process)
		}
		present = append(present, fmt.Sprintf("%s %d", process, counts[process]))
	}
	if len(absent) > 0 {
		return failed("no %s answers", strings.Join(absent, " or ")).
			fix("start it with `slipway serve %s`; if it runs, look at its log, and let its NATS user and this one publish and subscribe to slipway-check.>", absent[0])
	}
	return ok("running: %s", strings.Join(present, ", "))
}

func sameVersion(_ context.Context, s *site) finding {
	running, _ := s.running()
	if len(running) == 0 {
		return skipped("no process answers")
	}
	versions := groupBy(running, func(one instance) string { return one.Version })
	if len(versions) == 1 {
		return ok("every process is of version %s", running[0].Version)
	}
	var who []string
	for _, v := range slices.Sorted(maps.Keys(versions)) {
		who = append(who, fmt.Sprintf("%s (%s)", v, strings.Join(versions[v], ", ")))
	}
	return disagreement(running, versions)("the processes differ: %s", strings.Join(who, " and ")).fix("finish the upgrade, so that all four run one image")
}

func sameSettings(_ context.Context, s *site) finding {
	running, _ := s.running()
	if len(running) == 0 {
		return skipped("no process answers")
	}
	if keys := differing(running); len(keys) > 0 {
		variants := groupBy(running, func(one instance) (values string) {
			for _, key := range keys {
				values += one.Settings[key]
			}
			return values
		})
		var who []string
		for _, processes := range variants {
			who = append(who, strings.Join(processes, ", "))
		}
		slices.Sort(who)
		return disagreement(running, variants)("the processes differ in %s: %s", strings.Join(keys, ", "), strings.Join(who, " against ")).
			fix("give all four one settings file and the same SLIPWAY_ variables, and restart those that started before it changed")
	}
	own := instance{Settings: s.Fingerprints()}
	if s.DataDir == "" {
		delete(own.Settings, "dataDir")
	}
	if keys := differing([]instance{own, running[0]}); len(keys) > 0 {
		return warning("the processes agree, but this file differs from theirs in %s, and it is theirs that they have checked", strings.Join(keys, ", ")).
			fix("restart them with this file, if it is the newer")
	}
	return ok("every process has the same settings")
}

// differing lists the settings whose values differ. One that some version lacks does not.
func differing(running []instance) (keys []string) {
	for key, first := range running[0].Settings {
		if slices.ContainsFunc(running, func(one instance) bool { return one.Settings[key] != "" && one.Settings[key] != first }) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// groupBy maps each variant to the processes that have a replica of it.
func groupBy(running []instance, variant func(instance) string) map[string][]string {
	groups := map[string][]string{}
	for _, one := range running {
		if v := variant(one); !slices.Contains(groups[v], one.Process) {
			groups[v] = append(groups[v], one.Process)
		}
	}
	return groups
}

// disagreement is only a warning if every process has a replica of one variant, as at the end of an upgrade.
func disagreement(running []instance, variants map[string][]string) func(string, ...any) finding {
	all := groupBy(running, func(one instance) string { return one.Process })
	for _, processes := range variants {
		if len(processes) == len(all) {
			return warning
		}
	}
	return failed
}
