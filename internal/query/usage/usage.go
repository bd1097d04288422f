// Package usage sums up tokens, and says what they cost.
package usage

import (
	"math"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry"
)

// A Sum is what some responses took.
type Sum struct {
	Responses  int   `json:"responses"`
	Input      int64 `json:"gen_ai.usage.input_tokens"`
	Output     int64 `json:"gen_ai.usage.output_tokens"`
	CacheRead  int64 `json:"gen_ai.usage.cache_read.input_tokens"`
	CacheWrite int64 `json:"gen_ai.usage.cache_write.input_tokens"`
	// Cost is nil if any of them has no known price. Priced is what the others cost.
	Cost      *float64 `json:"tooltrail.cost_usd,omitempty"`
	Priced    float64  `json:"priced_usd,omitzero"`
	Estimated bool     `json:"estimated,omitzero" jsonschema:"Some of the cost is from list prices, and not the client's own."`
	Unpriced  []string `json:"unpriced_models,omitempty"`
}

// Add adds another Sum.
func (s *Sum) Add(other Sum) {
	total := math.Round((s.known()+other.known())*1e12) / 1e12 // rounded so that JSON shows no floating-point noise
	s.Responses += other.Responses
	s.Input, s.Output, s.CacheRead, s.CacheWrite = s.Input+other.Input, s.Output+other.Output, s.CacheRead+other.CacheRead, s.CacheWrite+other.CacheWrite
	s.Estimated = s.Estimated || other.Estimated
	for _, model := range other.Unpriced {
		if !slices.Contains(s.Unpriced, model) {
			s.Unpriced = append(s.Unpriced, strings.Clone(model))
		}
	}
	switch {
	case s.Unpriced != nil:
		s.Cost, s.Priced = nil, total
	case s.Cost == nil:
		s.Cost = new(total)
	default:
		*s.Cost = total
	}
}

func (s *Sum) known() float64 {
	if s.Cost != nil {
		return *s.Cost
	}
	return s.Priced
}

// A Response is one row of the trail: a response, or a client's totals for a session and a model.
type Response struct {
	Session, Provider, Model string
	// At is its time, in any unit.
	At int64
	telemetry.Usage
}

// A Pricer must be given the newest rows first.
type Pricer struct {
	stated map[[2]string]*statement
}

// A statement is what a client has said of a session's cost for one model.
type statement struct {
	at int64
	// input is how many of its tokens are not yet accounted for. A client that was killed counts from nothing when it resumes.
	input int64
	// price gives each response its share, so that all of them add up to what was said.
	price price
}

// State takes a client's totals.
func (p *Pricer) State(totals Response) {
	if _, known := p.stated[[2]string{totals.Session, totals.Model}]; known {
		return
	}
	shape, listed := listPrice(totals.Provider, totals.Model)
	if !listed {
		shape = usualShape
	}
	if cost := shape.of(totals.Usage); cost > 0 {
		if p.stated == nil {
			p.stated = map[[2]string]*statement{}
		}
		p.stated[[2]string{strings.Clone(totals.Session), strings.Clone(totals.Model)}] = &statement{totals.At, totals.Input, shape.times(totals.CostUSD / cost)}
	}
}

// Price uses the client's own cost where it states one, and else the list price.
func (p *Pricer) Price(r Response) Sum {
	s := Sum{Responses: 1, Input: r.Input, Output: r.Output, CacheRead: r.CacheRead, CacheWrite: r.CacheWrite, Priced: r.CostUSD}
	if r.CostUSD > 0 || r.Input+r.Output == 0 {
		return s
	}
	if said, ok := p.stated[[2]string{r.Session, r.Model}]; ok {
		if r.At <= said.at {
			said.input -= r.Input
		}
		s.Priced, s.Estimated = said.price.of(r.Usage), r.At > said.at || said.input < 0
	} else if listed, ok := listPrice(r.Provider, r.Model); ok {
		s.Priced, s.Estimated = listed.of(r.Usage), true
	} else {
		s.Unpriced = []string{r.Model}
	}
	return s
}
