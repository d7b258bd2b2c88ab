package report

import (
	"image/color"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"pq5g/internal/stats"
)

// series is a row of a figure.
type series struct {
	// heading stands once over the rows in a run that have it.
	heading, label string
	samples        []float64
	failed         int
	// interval is drawn under the box, if there is one.
	interval *stats.Interval
}

// quantile goes by nearest rank, as the tables do.
func (s series) quantile(p float64) float64 {
	return stat.Quantile(p, stat.Empirical, slices.Sorted(slices.Values(s.samples)), nil)
}

// fewSamples is the number under which quartiles say too little, and each sample is drawn.
const fewSamples = 10

// The sizes of a figure of rows, in points.
const (
	titleHeight, headingHeight, rowHeight, axisHeight, keyHeight = 20.0, 14.0, 21.0, 34.0, 10.0
	boxHeight, gap, leastPlotWidth                               = 11.0, 8.0, 190.0
)

// rows lays a figure out: labels on the left, a box or a bar for each, and numbers on the right.
type rows struct {
	*figure
	scale       scale
	numbers     [][]string // columns, each with its title first
	left, right vg.Length  // the room beside the plot
}

func newRows(f *figure) rows {
	r := rows{figure: f, scale: scaleFor(f.series)}
	medians, counts, failures := []string{"median"}, []string{"n"}, []string{"failed"}
	for _, s := range f.series {
		median := "none"
		if len(s.samples) > 0 {
			median = rounded(s.quantile(0.5))
		}
		medians, counts, failures = append(medians, median), append(counts, strconv.Itoa(len(s.samples))), append(failures, strconv.Itoa(s.failed))
		r.left = max(r.left, labelStyle().Width(s.label)+gap)
	}
	r.numbers = [][]string{medians, counts}
	if f.bars { // whose length means something only from 0
		medians[0], r.numbers = "", r.numbers[:1]
		if r.scale.logarithmic {
			r.scale = scale{most: r.scale.most}
		}
	}
	if r.has(func(s series) bool { return s.failed > 0 }) {
		r.numbers = append(r.numbers, failures)
	}
	for _, column := range r.numbers {
		r.right += widest(column)
	}
	r.right += gap / 2
	return r
}

func labelStyle() draw.TextStyle  { return lettering(9, draw.XRight) }
func numberStyle() draw.TextStyle { return lettering(8, draw.XRight) }

func widest(column []string) (width vg.Length) {
	for _, text := range column {
		width = max(width, numberStyle().Width(text)+gap)
	}
	return width
}

func (r rows) has(is func(series) bool) bool { return slices.ContainsFunc(r.series, is) }

func (r rows) opens(i int) bool {
	return r.series[i].heading != "" && (i == 0 || r.series[i].heading != r.series[i-1].heading)
}

// key explains the marks in the figure itself, which is used apart from the page.
func (r rows) key() (lines []string) {
	if r.bars {
		return nil
	}
	if r.has(func(s series) bool { return len(s.samples) >= fewSamples }) {
		lines = append(lines, "Box: quartiles and median. Whiskers: up to 1.5 interquartile ranges. Circles: the samples beyond.")
	}
	if r.has(func(s series) bool { return 0 < len(s.samples) && len(s.samples) < fewSamples }) {
		lines = append(lines, "Dots: each sample, where there are under "+strconv.Itoa(fewSamples)+", with a stroke at the median.")
	}
	if r.has(func(s series) bool { return s.interval != nil }) {
		lines = append(lines, "Line below: 95% confidence interval of the mean of the runs' medians. An arrow shows that it goes on.")
	}
	return lines
}

func (r rows) size() (width, height vg.Length) {
	width = max(figureWidth, r.left+leastPlotWidth+r.right, titleStyle().Width(r.Title))
	height = titleHeight + keyHeight + axisHeight + keyHeight*vg.Length(len(r.key()))
	for i, s := range r.series {
		if height += rowHeight; r.opens(i) {
			height, width = height+headingHeight, max(width, labelStyle().Width(s.heading)+gap)
		}
	}
	return width, height
}

func (r rows) draw(c draw.Canvas) {
	x := func(v float64) vg.Length {
		return c.Min.X + r.left + vg.Length(r.scale.place(v))*(c.Size().X-r.left-r.right)
	}
	y, bottom := c.Max.Y-titleHeight-keyHeight, c.Min.Y+axisHeight+keyHeight*vg.Length(len(r.key()))
	c.FillText(titleStyle(), vg.Point{X: c.Center().X, Y: c.Max.Y - titleHeight/2}, r.Title)
	r.drawNumbers(c, 0, y+keyHeight/2+1)
	r.drawAxis(c, x, y, bottom)
	for i, s := range r.series {
		if r.opens(i) {
			fill(c, color.Gray{Y: 238}, c.Min.X, c.Max.X, y-headingHeight/2, headingHeight-2)
			c.FillText(lettering(9, draw.XLeft), vg.Point{X: c.Min.X + gap/2, Y: y - headingHeight/2}, s.heading)
			y -= headingHeight
		}
		middle := y - rowHeight/2 + 1
		c.FillText(labelStyle(), vg.Point{X: c.Min.X + r.left - gap, Y: middle}, s.label)
		r.drawNumbers(c, i+1, middle)
		switch {
		case len(s.samples) == 0:
		case r.bars:
			fill(c, blue, x(0), x(s.quantile(0.5)), middle, boxHeight)
		case len(s.samples) < fewSamples:
			s.drawDots(c, x, middle)
		default:
			s.drawBox(c, x, middle)
		}
		r.drawInterval(c, x, middle-boxHeight/2-3, s.interval)
		y -= rowHeight
	}
	for i, line := range r.key() {
		c.FillText(lettering(7.5, draw.XLeft), vg.Point{X: c.Min.X, Y: bottom - axisHeight - keyHeight*(vg.Length(i)+0.5)}, line)
	}
}

func (r rows) drawNumbers(c draw.Canvas, row int, y vg.Length) {
	at := c.Max.X
	for _, column := range slices.Backward(r.numbers) {
		if column[row] != "" {
			c.FillText(numberStyle(), vg.Point{X: at, Y: y}, column[row])
		}
		at -= widest(column)
	}
}

func (r rows) drawAxis(c draw.Canvas, x func(float64) vg.Length, top, y vg.Length) {
	from, to, unit := x(r.scale.least), x(r.scale.most), r.unit
	for _, t := range r.scale.ticks() {
		at, length := x(t.Value), vg.Length(2)
		if t.Label != "" {
			length = 4
			c.StrokeLine2(stroke(gridColour, 0.5), at, y, at, top)
			c.FillText(lettering(8, draw.XCenter), vg.Point{X: at, Y: y - 10}, t.Label)
		}
		c.StrokeLine2(stroke(color.Black, 0.5), at, y, at, y-length)
	}
	c.StrokeLine2(stroke(color.Black, 0.5), from, y, to, y)
	if r.scale.logarithmic {
		unit += logarithmic
	}
	c.FillText(lettering(9, draw.XCenter), vg.Point{X: (from + to) / 2, Y: y - 23}, unit)
}

func (s series) drawDots(c draw.Canvas, x func(float64) vg.Length, y vg.Length) {
	median := x(s.quantile(0.5))
	c.StrokeLine2(stroke(color.Black, 1), median, y-boxHeight/2, median, y+boxHeight/2)
	for _, v := range s.samples {
		c.DrawGlyphNoClip(draw.GlyphStyle{Color: blue, Radius: 2, Shape: draw.CircleGlyph{}}, vg.Point{X: x(v), Y: y})
	}
}

func (s series) drawBox(c draw.Canvas, x func(float64) vg.Length, y vg.Length) {
	lower, upper := s.quantile(0.25), s.quantile(0.75)
	from, to, reach := lower, upper, 1.5*(upper-lower)
	last := vg.Length(-1)
	for _, v := range slices.Sorted(slices.Values(s.samples)) {
		if lower-reach <= v && v <= upper+reach {
			from, to = min(from, v), max(to, v)
		} else if x(v)-last > 0.3 { // any closer would only make the file larger
			last = x(v)
			c.DrawGlyphNoClip(draw.GlyphStyle{Color: color.Gray{Y: 90}, Radius: 1.4, Shape: draw.RingGlyph{}}, vg.Point{X: last, Y: y})
		}
	}
	thin, median := stroke(color.Black, 0.5), x(s.quantile(0.5))
	c.StrokeLine2(thin, x(from), y, x(to), y)
	for _, end := range []vg.Length{x(from), x(to)} {
		c.StrokeLine2(thin, end, y-boxHeight/4, end, y+boxHeight/4)
	}
	corners := fill(c, paleBlue, x(lower), x(upper), y, boxHeight)
	c.StrokeLines(thin, append(corners, corners[0]))
	c.StrokeLine2(stroke(color.Black, 1), median, y-boxHeight/2, median, y+boxHeight/2)
}

func (r rows) drawInterval(c draw.Canvas, x func(float64) vg.Length, y vg.Length, i *stats.Interval) {
	if i == nil {
		return
	}
	c.StrokeLine2(stroke(vermilion, 1.2), x(i.Low), y, x(i.High), y)
	end := func(at, outwards vg.Length, cut bool) {
		if cut {
			c.FillPolygon(vermilion, []vg.Point{{X: at + outwards, Y: y}, {X: at, Y: y + 2}, {X: at, Y: y - 2}})
		} else {
			c.StrokeLine2(stroke(vermilion, 0.8), at, y-1.6, at, y+1.6)
		}
	}
	end(x(i.Low), -4, i.Low < r.scale.least)
	end(x(i.High), 4, i.High > r.scale.most)
}

func stroke(colour color.Color, width vg.Length) draw.LineStyle {
	return draw.LineStyle{Color: colour, Width: width}
}

// fill paints a rectangle whose middle is at y, and returns its corners.
func fill(c draw.Canvas, colour color.Color, from, to, y, height vg.Length) []vg.Point {
	corners := []vg.Point{{X: from, Y: y - height/2}, {X: to, Y: y - height/2}, {X: to, Y: y + height/2}, {X: from, Y: y + height/2}}
	c.FillPolygon(colour, corners)
	return corners
}
