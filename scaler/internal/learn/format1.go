package learn

import "math"

// Format1 is the part of what the first release learnt that today's model can use. What it had only begun to measure is left out.
type Format1 struct {
	Now      float64 `json:"now"`
	Interval float64 `json:"interval"`
	Last     struct {
		StoodAt  float64 `json:"stood_at"`
		WorkedAt float64 `json:"worked_at"`
	} `json:"last"`
	Startup struct {
		Seconds float64 `json:"seconds"`
	} `json:"startup"`
	Slots struct {
		Each    float64 `json:"each"`
		Full    bool    `json:"full"`
		Holders float64 `json:"holders"`
	} `json:"slots"`
	Service struct {
		format1Jobs
		Bound bool `json:"bound"`
	} `json:"service"`
	Throughput struct {
		At        float64 `json:"at"`
		Late      bool    `json:"late"`
		Completed float64 `json:"completed"`
		Seconds   float64 `json:"seconds"`
	} `json:"throughput"`
	Drain struct {
		Falls   format1Jobs `json:"falls"`
		Fastest float64     `json:"fastest"`
	} `json:"drain"`
	Recent struct {
		Busy   float64 `json:"busy"`
		Growth float64 `json:"growth"`
		Weight float64 `json:"weight"`
	} `json:"recent"`
	Deepest    float64 `json:"deepest"`
	Bottleneck struct {
		Unhurried float64 `json:"unhurried"`
		Ceiling   *struct {
			Ceiling
			Sure bool `json:"sure"`
		} `json:"ceiling"`
	} `json:"bottleneck"`
}

type format1Jobs struct {
	Work      float64 `json:"work"`
	Completed float64 `json:"completed"`
}

// Migrate returns the same knowledge in today's model.
func (old *Format1) Migrate() Pool {
	held := PerWorker{Most: old.Slots.Each, Full: old.Slots.Full}
	p := Pool{
		Interval: old.Interval, Last: Previous{At: old.Now},
		Workers: Workers{ReadySeconds: old.Startup.Seconds, Holders: old.Slots.Holders, Lingering: old.Slots.Holders},
		Slots:   Slots{InFlight: held, Started: held},
		Totals: Totals{
			Seen: old.Throughput.Seconds > 0, SeenAt: old.Throughput.At, Late: old.Throughput.Late,
			Recent: Span{Seconds: old.Throughput.Seconds, Completed: old.Throughput.Completed},
		},
		Counts:     Counts{Falls: Fall{Work: old.Drain.Falls.Work, Messages: old.Drain.Falls.Completed}, Fastest: old.Drain.Fastest},
		Flood:      Flood{Deepest: old.Deepest},
		Unseen:     Unseen{BackloggedAt: old.Last.StoodAt, WorkedAt: old.Last.WorkedAt, Bound: old.Service.Bound},
		Bottleneck: Bottleneck{Unhurried: old.Bottleneck.Unhurried},
	}
	jobs := old.Service.format1Jobs
	if jobs.Completed == 0 {
		jobs = old.Drain.Falls
	}
	if p.Service = (Service{Completed: jobs.Completed, All: Fit{Work: jobs.Work}}); p.Service.Known() {
		p.Service.Outweighed = 1
	}
	if recent := old.Recent; recent.Weight > 0 {
		p.Demand.Seconds = old.Now
		for i := range p.Demand.Averages {
			weight := p.Demand.weight(i)
			p.Demand.Averages[i] = Average{recent.Busy / recent.Weight * weight, recent.Growth / max(recent.Weight, leastWeight) * max(weight, leastWeight)}
		}
	}
	if ceiling := old.Bottleneck.Ceiling; ceiling != nil {
		p.Bottleneck.Ceiling = ceiling.Ceiling
		switch state := &p.Bottleneck.Ceiling.State; {
		case !ceiling.Sure:
			*state = Suspected
		case ceiling.Wait > 0:
			*state = Confirmed
		default:
			*state = Probing
		}
	}
	return p
}

// Plausible reports whether a restored Pool is one that the estimators could have made by a time.
func (p *Pool) Plausible(now float64) bool {
	const largest = 1e60
	amounts := []float64{
		p.Interval, p.Workers.ReadySeconds, p.Workers.WorkSeconds, p.Workers.Holders, p.Workers.Lingering,
		p.Slots.InFlight.Most, p.Slots.Started.Most, p.Service.Completed, p.Service.All.Work, p.Service.Limit, 1 - p.Service.Outweighed,
		p.Totals.Recent.Seconds, p.Totals.Recent.Completed, p.Counts.Falls.Work, p.Counts.Falls.Messages, p.Counts.Fastest,
		p.Demand.Seconds, p.Margin.Extra, p.Unseen.Regret, p.Bottleneck.Open.Seconds, now - p.Last.At,
	}
	for _, fit := range p.Service.Limits {
		amounts = append(amounts, fit.Work)
	}
	for _, b := range p.Workers.Batches {
		amounts = append(amounts, float64(b.Workers-1), float64(b.Ready), float64(b.Working), float64(b.Workers-max(b.Ready, b.Working)))
	}
	for _, a := range p.Demand.Averages {
		amounts = append(amounts, a.Busy, math.Abs(a.Growth))
	}
	for _, amount := range amounts {
		if amount < 0 || amount > largest {
			return false
		}
	}
	return len(p.Service.Limits) <= mostLimits
}
