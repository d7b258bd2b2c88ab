package report

import (
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// curve is a series of a figure with two logarithmic axes. Two of one style differ in being dashed.
type curve struct {
	label  string
	style  int
	dashed bool
	points plotter.XYs
}

// plotLines tells lines apart by their marks as well as by colour.
func (f *figure) plotLines() (paint func(draw.Canvas), err error) {
	p, grid := plot.New(), plotter.NewGrid()
	grid.Vertical, grid.Horizontal = stroke(gridColour, 0.5), stroke(gridColour, 0.5)
	p.Add(grid)
	legends := []plot.Legend{plot.NewLegend(), plot.NewLegend()}
	colours := []color.Color{blue, vermilion}
	solid, open := []draw.GlyphDrawer{draw.CircleGlyph{}, draw.BoxGlyph{}}, []draw.GlyphDrawer{draw.RingGlyph{}, draw.SquareGlyph{}}
	for _, l := range f.lines {
		path, marks, err := plotter.NewLinePoints(l.points)
		if err != nil {
			return nil, err
		}
		path.Color, marks.Color, marks.Shape = colours[l.style], colours[l.style], solid[l.style]
		if l.dashed {
			path.Dashes, marks.Shape = []vg.Length{4, 3}, open[l.style]
		}
		p.Add(path, marks)
		legends[l.style].Add(l.label, path, marks)
	}
	p.X.Label.Text = f.across + logarithmic
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Scale, axis.Tick.Marker = plot.LogScale{}, plainTicks{}
		axis.Label.TextStyle.Font, axis.Tick.Label.Font, axis.Tick.Length, axis.Padding = sans(9), sans(8), 4, 0
		axis.Min, axis.Max = axis.Min/1.2, axis.Max*1.2
	}
	// The library would let the legends and the upright label take room from the plot, so they are drawn around it.
	return func(c draw.Canvas) {
		const labelWidth, legendHeight = 14, 28
		c.FillText(titleStyle(), vg.Point{X: c.Center().X, Y: c.Max.Y - titleHeight/2}, f.Title)
		inner := draw.Crop(c, labelWidth, 0, 0, -titleHeight-legendHeight)
		p.Draw(inner)
		data, upright := p.DataCanvas(inner), lettering(9, draw.XCenter)
		upright.Rotation = math.Pi / 2
		c.FillText(upright, vg.Point{X: c.Min.X + labelWidth/3, Y: data.Center().Y}, f.unit+logarithmic)
		for i, legend := range legends {
			legend.TextStyle.Font, legend.Top, legend.Left, legend.Padding = sans(8), true, true, 2
			legend.Draw(draw.Crop(c, data.Min.X-c.Min.X+vg.Length(i)*data.Size().X/2, 0, 0, -titleHeight))
		}
	}, nil
}
