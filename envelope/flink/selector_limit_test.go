package flink_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/envelope/flink"
)

func TestProductOfSchemasAndTablesIsLimitedInBytes(t *testing.T) {
	long := strings.Repeat("s", 60_000)
	_, product := flink.TablePatterns([]string{long}, slices.Repeat([]string{"t"}, 10_000))
	_, sum := flink.ParseSelection(strings.Repeat(long+`.a\,b\,c\,d\,e\,f,`, 4))
	for _, err := range []error{product, sum} {
		if err == nil || !strings.Contains(err.Error(), "bytes of patterns") {
			t.Errorf("got %.200v", err)
		}
	}
}
