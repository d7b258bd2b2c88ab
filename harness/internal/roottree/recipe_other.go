//go:build !linux

package roottree

import (
	"context"
	"errors"
	"io"
)

func runRecipe(context.Context, string, string, io.Writer) error {
	return errors.New("that needs Linux")
}
