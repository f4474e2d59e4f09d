package spelling_test

import (
	"strings"
	"testing"

	"github.com/walfeed/walfeed/internal/spelling"
)

func TestIsTypo(t *testing.T) {
	for want, pairs := range map[bool]string{
		true:  "snn:ssn sns:ssn sn:ssn SSN:ssn emial:email customer:customers address:addresses company:companies firstName:first_name größe:gröse",
		false: "ssn:ssn id:ip phone1:phone2 phone:phone2 orders_2024:orders_2025 created_at:created_by first_name:last_name",
	} {
		for pair := range strings.FieldsSeq(pairs) {
			written, name, _ := strings.Cut(pair, ":")
			if spelling.IsTypo(written, name) != want || spelling.IsTypo(name, written) != want {
				t.Errorf("%s for %s: want %t", written, name, want)
			}
		}
	}
}
