package usage

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"

	"github.com/tooltrail/tooltrail/telemetry"
)

// A price is in dollars for a million tokens.
type price struct{ input, cacheRead, cacheWrite, output float64 }

// usualShape divides a stated cost among the responses of a model that has no list price.
var usualShape = price{input: 1, cacheRead: 0.1, cacheWrite: 1.25, output: 5}

func (p price) of(u telemetry.Usage) float64 {
	plain := max(u.Input-u.CacheRead-u.CacheWrite, 0)
	return (float64(plain)*p.input + float64(u.CacheRead)*p.cacheRead + float64(u.CacheWrite)*p.cacheWrite + float64(u.Output)*p.output) / 1e6
}

func (p price) times(factor float64) price {
	return price{p.input * factor, p.cacheRead * factor, p.cacheWrite * factor, p.output * factor}
}

// makers are the providers whose prices stand for their models wherever those were served.
var makers = []catwalk.InferenceProvider{catwalk.InferenceProviderAnthropic, catwalk.InferenceProviderOpenAI, catwalk.InferenceProviderGemini, catwalk.InferenceProviderXAI}

// prices are by provider and model. Those of the makers are also under no provider.
var prices = sync.OnceValue(func() map[[2]string]price {
	table := map[[2]string]price{}
	for _, provider := range embedded.GetAll() {
		for _, model := range provider.Models {
			if model.CostPer1MIn <= 0 { // it is part of a subscription, which does not make it free
				continue
			}
			table[[2]string{string(provider.ID), model.ID}] = priceOf(model)
			if slices.Contains(makers, provider.ID) {
				table[[2]string{"", plainName(model.ID)}] = priceOf(model)
			}
		}
	}
	return table
})

// priceOf tells the table's two cache prices apart by their size, since they are not in the same
// order for all models. Reading from the cache always costs less than input, and writing to it
// never does.
func priceOf(m catwalk.Model) price {
	p := price{input: m.CostPer1MIn, cacheRead: m.CostPer1MIn, cacheWrite: max(m.CostPer1MIn, m.CostPer1MInCached), output: m.CostPer1MOut}
	for _, cached := range []float64{m.CostPer1MInCached, m.CostPer1MOutCached} {
		p.cacheRead = min(p.cacheRead, cmp.Or(cached, p.cacheRead))
	}
	return p
}

// plainName spells a model's name as all services do: without its maker and its date, and with a dash for a dot.
func plainName(model string) string {
	model = strings.ReplaceAll(model[strings.LastIndex(model, "/")+1:], ".", "-")
	if name, date, ok := strings.Cut(model, "-202"); ok && len(date) == len("51101") {
		return name
	}
	return model
}

func listPrice(provider, model string) (price, bool) {
	p, ok := prices()[[2]string{provider, model}]
	if !ok {
		p, ok = prices()[[2]string{"", plainName(model)}]
	}
	return p, ok
}

// LoadPrices can be called early, beside other work.
func LoadPrices() { prices() }
