package offsets

import (
	"encoding/json"
	"slices"
	"testing"
)

func FuzzABoundKeepsItsBytes(f *testing.F) {
	f.Add("caf\xe9", "plain")
	f.Add("", `{"base64":"AA=="}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		var read Range
		stored, err := json.Marshal(Range{Low: Bound{first, second}})
		if err == nil {
			err = json.Unmarshal(stored, &read)
		}
		if err != nil || !slices.Equal(read.Low, Bound{first, second}) || read.High != nil {
			t.Errorf("%s came back as %q, %v", stored, read, err)
		}
	})
}
