package report

import (
	"bytes"
	"encoding/base64"
	"html/template"
	"image/color"
	"io"
	"slices"
	"strings"
	"time"

	"codeberg.org/go-pdf/fpdf"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgpdf"
	"gonum.org/v1/plot/vg/vgsvg"

	"pq5g/harness/internal/results"
)

// figure has a row for each series: a box plot of its samples, or a bar of their median.
type figure struct {
	name, unit string
	Title      string
	bars       bool
	series     []series
	// lines replace series. across is then what the horizontal axis counts, and unit the vertical.
	lines  []curve
	across string
	// Image is the SVG as a URL, once saved.
	Image template.URL
}

// add leaves out a row for which nothing was tried.
func (f *figure) add(label string, failed int, samples ...float64) {
	if len(samples)+failed > 0 {
		f.series = append(f.series, series{label: label, samples: samples, failed: failed})
	}
}

func (f *figure) empty() bool {
	return len(f.lines) == 0 && !slices.ContainsFunc(f.series, func(s series) bool { return len(s.samples) > 0 })
}

// The colours are from Okabe and Ito's palette, which is safe for colour-blind readers.
var (
	blue       = color.RGBA{G: 0x72, B: 0xb2, A: 0xff}
	paleBlue   = color.RGBA{R: 0x9e, G: 0xca, B: 0xe8, A: 0xff}
	vermilion  = color.RGBA{R: 0xd5, G: 0x5e, A: 0xff}
	gridColour = color.Gray{Y: 215}
)

const (
	margin      = 6
	figureWidth = 15*vg.Centimeter - 2*margin
	logarithmic = " (log scale)"
)

func sans(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

func lettering(size vg.Length, align draw.XAlignment) draw.TextStyle {
	return draw.TextStyle{Color: color.Black, Font: sans(size), XAlign: align, YAlign: -0.4, Handler: plot.DefaultTextHandler}
}

func titleStyle() draw.TextStyle { return lettering(11, draw.XCenter) }

// layOut returns what draws the figure, and the size that it needs.
func (f *figure) layOut() (paint func(draw.Canvas), width, height vg.Length, err error) {
	if len(f.lines) > 0 {
		paint, err = f.plotLines()
		return paint, figureWidth, 9 * vg.Centimeter, err
	}
	r := newRows(f)
	width, height = r.size()
	return r.draw, width, height, nil
}

// save writes the figure as PNG, PDF and SVG.
func (f *figure) save(dir results.Dir) error {
	content, width, height, err := f.layOut()
	if err != nil {
		return err
	}
	width, height = width+2*margin, height+2*margin
	paint := func(c vg.CanvasSizer) {
		whole := draw.New(c)
		fill(whole, color.White, 0, width, height/2, height)
		content(draw.Crop(whole, margin, -margin, margin, -margin))
	}

	raster := vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(200))
	paint(raster)
	err = dir.Write("plots/"+f.name+".png", func(w io.Writer) error {
		_, err := vgimg.PngCanvas{Canvas: raster}.WriteTo(w)
		return err
	})
	if err != nil {
		return err
	}

	page := newPDF(width, height)
	paint(page)
	err = dir.Write("plots/"+f.name+".pdf", func(w io.Writer) error {
		_, err := page.WriteTo(w)
		return err
	})
	if err != nil {
		return err
	}

	vector, buffer := vgsvg.New(width, height), new(bytes.Buffer)
	paint(vector)
	if _, err := vector.WriteTo(buffer); err != nil {
		return err
	}
	// Arial has the same metrics, for readers who lack Liberation.
	svg := strings.ReplaceAll(buffer.String(), "font-family:Liberation Sans", "font-family:Liberation Sans,Arial,sans-serif")
	f.Image = template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString([]byte(svg)))
	return dir.WriteText("plots/"+f.name+".svg", svg)
}

// newPDF gives the same bytes for the same drawing. The library takes that setting only as its default.
func newPDF(width, height vg.Length) *vgpdf.Canvas {
	fpdf.SetDefaultCatalogSort(true)
	fpdf.SetDefaultCreationDate(time.Unix(0, 0).UTC())
	fpdf.SetDefaultModificationDate(time.Unix(0, 0).UTC())
	return vgpdf.New(width, height)
}
