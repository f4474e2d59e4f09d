package connecttext

import (
	"time"

	"github.com/walfeed/walfeed/schema"
)

// AppendHeader appends what Connect's Values.convertToString returns: bare
// scalars, and text resembling JSON for the rest.
func AppendHeader(dst []byte, s *schema.Schema, value *schema.Value) []byte {
	if value.IsNull() {
		return append(dst, "null"...)
	}
	if instant, ok := asDate(s, value); ok {
		return instant.AppendFormat(dst, dateLayout(instant))
	}
	switch s.Type {
	case schema.Struct:
		dst = append(dst, '{')
		for i, field := range s.Fields {
			if i > 0 {
				dst = append(dst, ',')
			}
			item := &value.Items()[i]
			if item.IsNull() {
				item = &field.Schema.Default
			}
			dst = appendEmbedded(append(appendQuoted(dst, field.Name), ':'), field.Schema, item)
		}
		return append(dst, '}')
	case schema.Array, schema.Map:
		return appendCollection(dst, s.Of(value), value.Items(), ",", ':', appendEmbedded)
	default:
		return appendScalar(dst, s, value)
	}
}

func appendEmbedded(dst []byte, s *schema.Schema, value *schema.Value) []byte {
	switch {
	case !value.IsNull() && s.Type == schema.String:
		return appendQuoted(dst, value.Bytes())
	case !value.IsNull() && s.Type == schema.Bytes && s.Name != schema.DecimalName:
		return append(appendScalar(append(dst, '"'), s, value), '"')
	default:
		return AppendHeader(dst, s, value)
	}
}

func appendQuoted[Text string | []byte](dst []byte, text Text) []byte {
	dst = append(dst, '"')
	for i := range len(text) {
		if text[i] == '"' || text[i] == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, text[i])
	}
	return append(dst, '"')
}

// dateLayout goes by the value and not its type, as Connect does. Connect also
// takes an instant before 1970 for a time of day, which loses its date.
func dateLayout(instant time.Time) string {
	switch millis := instant.UnixMilli(); {
	case millis >= 0 && millis < millisPerDay:
		return "15:04:05.000Z"
	case millis%millisPerDay == 0:
		return time.DateOnly
	default:
		return "2006-01-02T15:04:05.000Z"
	}
}
