package main

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/tools/bench/internal/rival"
)

// A runner is a process that can be kept busy for a while.
type runner struct {
	*process
	run func(time.Duration) (requests int, err error)
}

// race returns each runner's median CPU time per request. The runners take turns,
// so that a change in the machine's speed meets all alike. A first round warms
// them up. Clocks are read between rounds, which counts in the collection of
// garbage that outlasts a turn.
func (b *bench) race(runners []runner) ([]float64, error) {
	samples, clocks := make([][]float64, len(runners)), make([]time.Duration, len(runners))
	for range 1 + b.rounds {
		requests := make([]int, len(runners))
		for i, r := range runners {
			var err error
			if requests[i], err = r.run(b.turn); err != nil {
				return nil, r.blame(err)
			}
		}
		for i, r := range runners {
			now, err := cpuTime(r.pid())
			if err != nil {
				return nil, r.blame(err)
			}
			samples[i], clocks[i] = append(samples[i], (now-clocks[i]).Seconds()/float64(requests[i])), now
		}
	}
	costs := make([]float64, len(runners))
	for i := range costs {
		costs[i] = median(samples[i][1:])
	}
	return costs, nil
}

// racePrograms starts a runner for each program, and races them.
func (b *bench) racePrograms(programs []string, start func(program string) (runner, error)) ([]float64, error) {
	var runners []runner
	for _, program := range programs {
		r, err := start(program)
		if err != nil {
			return nil, err
		}
		defer r.stop()
		runners = append(runners, r)
	}
	return b.race(runners)
}

func serving(l load) func(*bench, protocol.Revision) ([]float64, error) {
	return func(b *bench, revision protocol.Revision) ([]float64, error) {
		return b.racePrograms(servers, func(program string) (runner, error) { return l.start(program, revision) })
	}
}

// start returns a server that is ready for the load.
func (l load) start(program string, revision protocol.Revision) (runner, error) {
	p, err := startServer(program, l.call.extraTools, l.http)
	if err != nil {
		return runner{}, err
	}
	r := runner{process: p}
	if l.http {
		r.run, err = l.overHTTP(p, revision)
	} else {
		r.run, err = l.overStdio(p, revision)
	}
	if err != nil {
		return runner{}, p.blame(err)
	}
	return r, nil
}

// calling measures the clients, each against an echo server of mcpmill's.
func calling(textSize, inFlight int, overHTTP bool) func(*bench, protocol.Revision) ([]float64, error) {
	return func(b *bench, revision protocol.Revision) ([]float64, error) {
		server := programPath(echo)
		if overHTTP {
			p, err := startServer(echo, 0, true)
			if err != nil {
				return nil, err
			}
			defer p.stop()
			server = p.url.String()
		}
		return b.racePrograms(clients, func(program string) (runner, error) {
			p, err := start(program, "-call", server, "-revision", string(revision))
			return runner{p, func(turn time.Duration) (calls int, err error) {
				if err = json.NewEncoder(p.in).Encode(rival.Order{TextSize: textSize, InFlight: inFlight, Duration: turn}); err == nil {
					_, err = fmt.Fscanln(p.out, &calls)
				}
				return calls, err
			}}, err
		})
	}
}
