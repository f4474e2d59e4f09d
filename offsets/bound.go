package offsets

import (
	"encoding/json"
	"unicode/utf8"
)

// boundValue is one column of a Bound. It is stored as a string, unless it has bytes
// that are not UTF-8, as a key in an SQL_ASCII database may, which a JSON string would change.
type boundValue string

type rawBoundValue struct {
	Base64 []byte `json:"base64"`
}

func (v boundValue) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(v)) {
		return json.Marshal(string(v))
	}
	return json.Marshal(rawBoundValue{[]byte(v)})
}

func (v *boundValue) UnmarshalJSON(text []byte) error {
	if text[0] != '{' {
		return json.Unmarshal(text, (*string)(v))
	}
	var raw rawBoundValue
	err := json.Unmarshal(text, &raw)
	*v = boundValue(raw.Base64)
	return err
}

// MarshalJSON keeps every byte of a key.
func (b Bound) MarshalJSON() ([]byte, error) { return json.Marshal(convertAll[boundValue](b)) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (b *Bound) UnmarshalJSON(text []byte) error {
	var values []boundValue
	err := json.Unmarshal(text, &values)
	*b = convertAll[string](values)
	return err
}

func convertAll[To, From ~string](values []From) (converted []To) {
	for _, value := range values {
		converted = append(converted, To(value))
	}
	return converted
}
