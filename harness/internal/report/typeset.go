package report

import (
	"fmt"
	"slices"
	"strings"

	"pq5g/internal/plaintext"
)

func joinCells(cells []shownCell, separator string, word func(shownCell) string) string {
	var words []string
	for _, c := range cells {
		words = append(words, word(c))
	}
	return strings.Join(words, separator)
}

func alignment(left, right string) func(shownCell) string {
	return func(c shownCell) string {
		if c.Number {
			return right
		}
		return left
	}
}

func (s shown) markdown() string {
	escaped := func(c shownCell) string { return plaintext.Markdown(c.Text) }
	text := fmt.Sprintf("| %s |\n|%s|\n", joinCells(s.Head, " | ", escaped), joinCells(s.Head, "|", alignment("---", "--:")))
	for _, row := range s.Rows {
		text += "| " + joinCells(row, " | ", escaped) + " |\n"
	}
	return text
}

// latex needs no package. To keep a table narrow, it wraps prose and stacks long titles.
func (s shown) latex() string {
	wraps := func(i int) bool {
		return slices.ContainsFunc(s.Rows, func(row []shownCell) bool { return row[i].Wraps })
	}
	var columns string
	var titles []string
	for i, c := range s.Head {
		side := alignment("l", "r")(c)
		if wraps(i) {
			columns, titles = columns+"p{6cm}", append(titles, latexText(c.Text))
		} else {
			columns, titles = columns+side, append(titles, stacked(c.Text, side))
		}
	}
	text := fmt.Sprintf("\\begin{tabular}{%s}\n\\hline\n%s \\\\\n\\hline\n", columns, strings.Join(titles, " & "))
	for _, row := range s.Rows {
		cells, end := make([]string, len(row)), `\\`
		for i, c := range row {
			cells[i] = latexText(c.Text)
			if digits, negative := strings.CutPrefix(cells[i], "-"); negative && c.Number {
				cells[i] = "$-$" + digits
			} else if wraps(i) {
				cells[i], end = `\raggedright `+cells[i], `\tabularnewline` // \raggedright takes \\ for itself
			}
		}
		text += strings.Join(cells, " & ") + " " + end + "\n"
	}
	return text + "\\hline\n\\end{tabular}\n"
}

func stacked(title, side string) string {
	const letters = 9
	var lines []string
	for word := range strings.FieldsSeq(title) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(word) < letters && word[0] != '(' {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	if len(lines) < 2 {
		return latexText(title)
	}
	for i, line := range lines {
		lines[i] = `\strut ` + latexText(line)
	}
	return `\shortstack[` + side + `]{` + strings.Join(lines, `\\`) + `}`
}

var latexSpecials = strings.NewReplacer(
	`\`, `\textbackslash{}`, `{`, `\{`, `}`, `\}`, `$`, `\$`, `&`, `\&`, `#`, `\#`, `_`, `\_`, `%`, `\%`, `^`, `\^{}`, `~`, `\~{}`,
	`<`, `$<$`, `>`, `$>$`, `|`, `$|$`, `[`, `{[}`, `*`, `{*}`, `±`, `$\pm$`, `µ`, `$\mu$`, `×`, `$\times$`, `"`, `\texttt{"}`, `--`, `-{}-`,
)

func latexText(text string) string { return latexSpecials.Replace(plaintext.Line(text)) }
