package report

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
)

// scale is the range of an axis.
type scale struct {
	least, most float64
	logarithmic bool
}

// scaleFor starts at 0, unless that would crush some row against the axis and a logarithmic scale would not.
func scaleFor(rows []series) scale {
	least, lowestMedian, most := math.Inf(1), math.Inf(1), 0.0
	for _, s := range rows {
		if len(s.samples) > 0 {
			least, lowestMedian, most = min(least, slices.Min(s.samples)), min(lowestMedian, s.quantile(0.5)), max(most, slices.Max(s.samples))
		}
	}
	const crushed, longLowerTail = 20, 30
	if least > 0 && most > crushed*lowestMedian && lowestMedian < longLowerTail*least {
		return scale{least / 1.3, most * 1.3, true}
	}
	return scale{most: max(most*1.08, 0.001)}
}

// place is from 0 to 1. What lies outside the scale is put at its end.
func (s scale) place(v float64) float64 {
	if v = min(max(v, s.least), s.most); s.logarithmic {
		return math.Log(v/s.least) / math.Log(s.most/s.least)
	}
	return v / s.most
}

// ticks have round labels with no exponent.
func (s scale) ticks() (ticks []plot.Tick) {
	if s.logarithmic {
		return plainTicks{}.Ticks(s.least, s.most)
	}
	const mostSteps = 7
	power := math.Pow10(int(math.Floor(math.Log10(s.most / mostSteps))))
	steps := []float64{power, 2 * power, 5 * power, 10 * power}
	step := steps[slices.IndexFunc(steps, func(step float64) bool { return s.most/step < mostSteps+0.5 })]
	for i := 0.0; i*step <= s.most; i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: plain(i * step)})
	}
	return ticks
}

// plainTicks are those of a logarithmic axis.
type plainTicks struct{}

func (plainTicks) Ticks(least, most float64) (ticks []plot.Tick) {
	for power := int(math.Floor(math.Log10(least))); math.Pow10(power) <= most; power++ {
		for digit := 1.0; digit < 10; digit++ {
			t := plot.Tick{Value: digit * math.Pow10(power)}
			if digit == 1 || most < 700*least && (digit == 2 || digit == 5) {
				t.Label = plain(t.Value)
			}
			if least <= t.Value && t.Value <= most {
				ticks = append(ticks, t)
			}
		}
	}
	return ticks
}

func plain(v float64) string { return strconv.FormatFloat(v, 'f', -1, 32) }

// rounded has three significant digits, or all of a whole number's.
func rounded(v float64) string {
	if v == math.Trunc(v) {
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return strconv.FormatFloat(v, 'f', max(0, 2-int(math.Floor(math.Log10(math.Abs(v))))), 64)
}
