// Bench runs walfeed and tuned Debezium in turn on the same data and broker, checks what both
// delivered, and prints their rates, CPU per event and peak memory. It needs Linux's /proc.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/walfeed/walfeed/test/rig"
)

type options struct {
	rows, laps, warmUps int
	otherLaps           int
	cases               *regexp.Regexp
	walfeedOnly         bool
	profileDir          string
	jsonPath, plotPath  string
	seed                uint64
	settings            map[string]string
}

const headlineCases = "orders/(stream|snapshot)"

var headline = regexp.MustCompile("^" + headlineCases + "$")

func main() {
	log.SetFlags(0)
	o := options{settings: map[string]string{}}
	flag.IntVar(&o.rows, "rows", 1_000_000, "rows of the orders table; other workloads are scaled to it")
	flag.IntVar(&o.laps, "laps", 5, "measured laps of each side in the two headline cases and the latency case")
	flag.IntVar(&o.warmUps, "warm-ups", 2, "unmeasured laps before those")
	flag.IntVar(&o.otherLaps, "other-laps", 1, "laps in every other case, which has no warm-up of its own")
	cases := flag.String("cases", headlineCases, "regular expression for whole case names; `.*` runs all")
	list := flag.Bool("list", false, "list the cases and exit")
	flag.BoolVar(&o.walfeedOnly, "walfeed-only", false, "leave Debezium out")
	flag.StringVar(&o.profileDir, "profile", "", "write a CPU profile of walfeed for each case into this `directory`")
	flag.StringVar(&o.jsonPath, "json", "", "also write every lap's figures to this `file`")
	flag.StringVar(&o.plotPath, "plot", "", "also draw the ratios of the rates into this SVG `file`")
	flag.Uint64Var(&o.seed, "seed", uint64(time.Now().Unix()%100_000), "chooses the tables of the random workloads; by default the clock does")
	flag.Func("set", "a further connector setting for walfeed, as `key=value`; repeatable", func(setting string) error {
		key, value, _ := strings.Cut(setting, "=")
		o.settings[key] = value
		return nil
	})
	flag.Parse()
	var err error
	if o.cases, err = regexp.Compile("^(" + *cases + ")$"); err != nil {
		log.Fatalf("-cases: %v", err)
	}
	if o.rows < 1000 || o.laps < 1 || o.otherLaps < 1 {
		log.Fatal("-rows must be at least 1000, and the laps at least 1")
	}
	var names []string
	for _, w := range workloads(o.rows, o.seed) {
		for _, v := range w.variants {
			names = append(names, w.caseName(v))
		}
	}
	names = append(names, latencyCase)
	if *list {
		fmt.Println(strings.Join(names, "\n"))
		return
	}
	for _, name := range names {
		if o.cases.MatchString(name) {
			rig.Run(o.run)
		}
	}
	log.Fatalf("no case matches %q: see -list", *cases)
}

func (o options) run(t rig.T) {
	b := startBench(t, o)
	// A long run that is interrupted still reports the cases that it has finished.
	var finished atomic.Pointer[report]
	t.Cleanup(func() {
		if all := finished.Load(); all != nil {
			o.publish(t, *all)
		}
	})
	var all report
	for i, w := range workloads(o.rows, o.seed) {
		all.Throughput = append(all.Throughput, b.runWorkload(t, w)...)
		// The first workload has warmed the broker up.
		if i == 0 && o.cases.MatchString(latencyCase) {
			all.Latency = b.runLatency(t)
		}
		finished.Store(new(all))
	}
}

// publish runs while the rig ends, so it must not fail t.
func (o options) publish(t rig.T, all report) {
	all.print(os.Stdout)
	var err error
	if o.jsonPath != "" {
		err = all.save(o.jsonPath)
	}
	if o.plotPath != "" && !o.walfeedOnly {
		err = errors.Join(err, os.WriteFile(o.plotPath, all.plot(), 0o644))
	}
	if err != nil {
		t.Logf("%v", err)
	}
}
