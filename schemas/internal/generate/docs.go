package main

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"github.com/invopop/jsonschema"

	"github.com/fleetfold/fleetfold/events"
)

// docs is what package events' source says beyond its types.
type docs struct {
	// comments are by TYPE, TYPE.FIELD and TYPE=VALUE.
	comments map[string]string
	// constants lists the values that are declared for each string type.
	constants map[string][]any
}

func readDocs(source string) (*docs, error) {
	names, err := filepath.Glob(filepath.Join(source, "*.go"))
	if err != nil {
		return nil, err
	}
	set, files := token.NewFileSet(), make([]*ast.File, len(names))
	for i, name := range names {
		if files[i], err = parser.ParseFile(set, name, nil, parser.ParseComments); err != nil {
			return nil, err
		}
	}
	pkg, err := doc.NewFromFiles(set, files, "events")
	if err != nil {
		return nil, err
	}
	d := &docs{comments: map[string]string{}, constants: map[string][]any{}}
	for _, declared := range pkg.Types {
		d.comments[declared.Name] = plain(declared.Doc)
		d.addFields(declared)
		d.addConstants(declared)
	}
	return d, nil
}

func (d *docs) addFields(declared *doc.Type) {
	if structure, ok := declared.Decl.Specs[0].(*ast.TypeSpec).Type.(*ast.StructType); ok {
		for _, field := range structure.Fields.List {
			for _, name := range field.Names {
				d.comments[declared.Name+"."+name.Name] = plain(field.Doc.Text())
			}
		}
	}
}

func (d *docs) addConstants(declared *doc.Type) {
	for _, group := range declared.Consts {
		for _, spec := range group.Decl.Specs {
			constant := spec.(*ast.ValueSpec)
			for _, expression := range constant.Values {
				if literal, ok := expression.(*ast.BasicLit); ok && literal.Kind == token.STRING {
					value, _ := strconv.Unquote(literal.Value) // The parser has checked it.
					d.constants[declared.Name] = append(d.constants[declared.Name], value)
					d.comments[declared.Name+"="+value] = plain(constant.Doc.Text())
				}
			}
		}
	}
}

var docLink = regexp.MustCompile(`\[\*?([\w.]+)\]`)

// plain turns a doc comment into one paragraph without Go's link brackets. Only Go names are deprecated, so that notice goes too.
func plain(comment string) string {
	comment, _, _ = strings.Cut(comment, "\nDeprecated:")
	return docLink.ReplaceAllString(strings.Join(strings.Fields(comment), " "), "$1")
}

// reflect returns the schema of a struct, and adds those of the structs inside it to definitions.
func (d *docs) reflect(value any, definitions jsonschema.Definitions) *jsonschema.Schema {
	reflector := jsonschema.Reflector{
		Anonymous: true, AllowAdditionalProperties: true, ExpandedStruct: true, Mapper: d.scalar, LookupComment: d.comment,
	}
	schema := reflector.Reflect(value)
	maps.Copy(definitions, schema.Definitions)
	schema.Version, schema.Definitions = "", nil
	return schema
}

// comment describes a field without a comment of its own by its type, unless that is a definition.
func (d *docs) comment(t reflect.Type, name string) string {
	if name == "" {
		return d.comments[t.Name()]
	}
	field, _ := t.FieldByName(name)
	if comment := d.comments[t.Name()+"."+name]; comment != "" || field.Type.Kind() != reflect.String {
		return comment
	}
	return d.comments[field.Type.Name()]
}

// scalar gives the schemas that reflection would get wrong or leave too loose.
func (d *docs) scalar(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[uuid.UUID]():
		return &jsonschema.Schema{Type: "string", Format: "uuid"}
	case reflect.TypeFor[events.Hash]():
		return &jsonschema.Schema{Type: "string", Pattern: hashPattern}
	case reflect.TypeFor[jsontext.Value]():
		return &jsonschema.Schema{Type: "object"}
	case reflect.TypeFor[uint64]():
		return &jsonschema.Schema{Type: "integer", Minimum: "0"}
	}
	if t.Kind() == reflect.String {
		// The constants are no enum: a hub or a later release may use other words.
		return &jsonschema.Schema{Type: "string", Examples: d.constants[t.Name()]}
	}
	return nil
}
