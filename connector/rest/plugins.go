package rest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/kafka"
	"github.com/walfeed/walfeed/connector/worker"
	"github.com/walfeed/walfeed/envelope/transform"
)

// pluginVersion is the release of Debezium whose records the connector writes.
const pluginVersion = "3.7.1.Final"

type pluginInfo struct {
	Class   string `json:"class"`
	Type    string `json:"type"`
	Version string `json:"version"`

	definitions []config.Definition
}

// definition gives a key's order under both of the names that releases of Kafka Connect use.
type definition struct {
	config.Definition
	OrderInGroup int `json:"order_in_group"`
}

func plugins() []pluginInfo {
	all := []pluginInfo{{config.ConnectorClass, "source", pluginVersion, config.Definitions()}}
	for _, class := range config.ConverterClasses() {
		kind := "converter"
		if strings.HasSuffix(class, "HeaderConverter") {
			kind = "header_converter"
		}
		all = append(all, pluginInfo{class, kind, connectVersion, []config.Definition{}})
	}
	for _, plugin := range transform.Plugins() {
		definitions := []config.Definition{}
		for i, option := range plugin.Options {
			definition := plainDefinition(option.Name)
			definition.Type, definition.Required, definition.Documentation, definition.Order = option.Type, option.Required, option.Doc, i+1
			if option.Default != "" {
				definition.Default = &option.Default
			}
			definitions = append(definitions, definition)
		}
		all = append(all, pluginInfo{plugin.Class, plugin.Type, connectVersion, definitions})
	}
	return all
}

// plainDefinition describes a key that the table of keys does not list by name.
func plainDefinition(name string) config.Definition {
	definition := config.Definition{Name: name, Type: "STRING", Importance: "LOW", Group: "Other", Width: "NONE", DisplayName: name, Dependents: []string{}}
	if config.IsSecret(name) {
		definition.Type = "PASSWORD"
	}
	return definition
}

func (s *Server) pluginRoutes() {
	s.Handle("GET /connector-plugins", func(w http.ResponseWriter, r *http.Request) error {
		if strings.EqualFold(r.URL.Query().Get("connectorsOnly"), "false") {
			return Reply(w, http.StatusOK, plugins())
		}
		return Reply(w, http.StatusOK, plugins()[:1])
	})
	s.Handle("GET /connector-plugins/{plugin}/config", func(w http.ResponseWriter, r *http.Request) error {
		name := r.PathValue("plugin")
		if config.IsConnectorClass(name) {
			name = config.ConnectorClass
		}
		for _, plugin := range plugins() {
			if name == plugin.Class || name == kafka.SimpleClassName(plugin.Class) {
				definitions := []definition{}
				for _, d := range plugin.definitions {
					definitions = append(definitions, definition{d, d.Order})
				}
				return Reply(w, http.StatusOK, definitions)
			}
		}
		return Errorf(http.StatusNotFound, "Unknown plugin %s.", name)
	})
	s.Handle("PUT /connector-plugins/{plugin}/config/validate", s.validate)
}

type validation struct {
	Name       string           `json:"name"`
	ErrorCount int              `json:"error_count"`
	Groups     []string         `json:"groups"`
	Configs    []validatedEntry `json:"configs"`
}

type validatedEntry struct {
	Definition definition     `json:"definition"`
	Value      validatedValue `json:"value"`
}

type validatedValue struct {
	Name        string   `json:"name"`
	Value       *string  `json:"value"`
	Recommended []string `json:"recommended_values"`
	Errors      []string `json:"errors"`
	Visible     bool     `json:"visible"`
}

func (s *Server) validate(w http.ResponseWriter, r *http.Request) error {
	var request submitted
	if err := Decode(r, &request); err != nil {
		return err
	}
	properties, nulls, err := request.split()
	if err != nil {
		return err
	}
	bare := func(class string) string { return strings.TrimSuffix(kafka.SimpleClassName(class), "Connector") }
	class := strings.TrimSpace(properties["connector.class"])
	if class != "" && bare(class) != bare(r.PathValue("plugin")) {
		return Errorf(http.StatusBadRequest, "Included connector type %s does not match request type %s", class, r.PathValue("plugin"))
	}
	if err := worker.CheckClass(properties); err != nil {
		return err
	}
	s.worker.Refresh(r.Context())
	problems := s.worker.Validate(r.Context(), properties)
	for _, key := range nulls {
		problems = append(problems, config.Problem{Key: worker.HideSalts(key), Message: nullValue})
	}
	return Reply(w, http.StatusOK, newValidation(class, properties, problems))
}

// newValidation shows values as they were submitted, so that it cannot be used
// to read what a placeholder stands for.
func newValidation(class string, properties map[string]string, problems config.Problems) validation {
	definitions := config.Definitions()
	messages := map[string][]string{}
	for _, problem := range problems {
		key := cmp.Or(problem.Key, "connector.class")
		messages[key] = append(messages[key], problem.Message)
		// Clients fail on an error that has no definition.
		if !slices.ContainsFunc(definitions, func(d config.Definition) bool { return d.Name == key }) {
			definitions = append(definitions, plainDefinition(key))
		}
	}
	masked := worker.Masked(properties)
	reply := validation{Name: class, ErrorCount: len(problems)}
	for _, d := range definitions {
		value := validatedValue{
			Name: d.Name, Value: d.Default, Visible: true,
			Recommended: append([]string{}, d.Values...), Errors: append([]string{}, messages[d.Name]...),
		}
		if text, given := masked[d.Name]; given {
			value.Value = new(strings.ReplaceAll(text, worker.Mask, "[hidden]"))
		}
		reply.Configs = append(reply.Configs, validatedEntry{definition{d, d.Order}, value})
		if !slices.Contains(reply.Groups, d.Group) {
			reply.Groups = append(reply.Groups, d.Group)
		}
	}
	return reply
}
