package connecttext

import (
	"encoding/base64"
	"strconv"
	"time"

	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/java"
)

// AppendString appends what toString returns for the value in Java, such as
// Struct{id=1}. Bytes, of which Java shows only an address, are in base64.
func AppendString(dst []byte, s *schema.Schema, value *schema.Value) []byte {
	if value.IsNull() {
		return append(dst, "null"...)
	}
	if instant, ok := asDate(s, value); ok {
		return instant.AppendFormat(dst, "Mon Jan 02 15:04:05 MST 2006")
	}
	items := value.Items()
	switch s.Type {
	case schema.Struct:
		dst = append(dst, "Struct{"...)
		separator := ""
		for i, field := range s.Fields {
			if !items[i].IsNull() {
				dst = append(append(append(dst, separator...), field.Name...), '=')
				dst = AppendString(dst, field.Schema, &items[i])
				separator = ","
			}
		}
		return append(dst, '}')
	case schema.Array, schema.Map:
		return appendCollection(dst, s.Of(value), items, ", ", '=', AppendString)
	default:
		return appendScalar(dst, s, value)
	}
}

type appender func(dst []byte, s *schema.Schema, value *schema.Value) []byte

func appendCollection(dst []byte, s *schema.Schema, items []schema.Value, separator string, pairing byte, appendItem appender) []byte {
	brackets, step := "[]", 1
	if s.Type == schema.Map {
		brackets, step = "{}", 2
	}
	dst = append(dst, brackets[0])
	for i := 0; i < len(items); i += step {
		if i > 0 {
			dst = append(dst, separator...)
		}
		if s.Type == schema.Map {
			dst = appendItem(append(appendItem(dst, s.Keys, &items[i]), pairing), s.Values, &items[i+1])
		} else {
			dst = appendItem(dst, s.Items, &items[i])
		}
	}
	return append(dst, brackets[1])
}

func appendScalar(dst []byte, s *schema.Schema, value *schema.Value) []byte {
	switch s.Type {
	case schema.String:
		return append(dst, value.Bytes()...)
	case schema.Boolean:
		return strconv.AppendBool(dst, value.Bool())
	case schema.Float32:
		return java.AppendFloat(dst, float32(value.Float()))
	case schema.Float64:
		return java.AppendDouble(dst, value.Float())
	case schema.Bytes:
		if s.Name == schema.DecimalName {
			if scale, err := s.DecimalScale(); err == nil {
				return java.AppendBigDecimal(dst, value.Bytes(), scale)
			}
		}
		return base64.StdEncoding.AppendEncode(dst, value.Bytes())
	default:
		return strconv.AppendInt(dst, value.Int(), 10)
	}
}

const millisPerDay = 24 * 60 * 60 * 1000

// asDate returns the instant of the types that Java holds as a java.util.Date.
func asDate(s *schema.Schema, value *schema.Value) (instant time.Time, ok bool) {
	switch s.Name {
	case schema.DateName:
		return time.UnixMilli(value.Int() * millisPerDay).UTC(), true
	case schema.TimeName, schema.TimestampName:
		return time.UnixMilli(value.Int()).UTC(), true
	default:
		return time.Time{}, false
	}
}
