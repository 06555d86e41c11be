// Generate writes the files of package schemas. "go generate ./schemas" runs it in that folder.
package main

import (
	"bytes"
	"encoding/json"
	"log"
	"os"
	"path/filepath"
)

const eventsFolder = "events"

func main() {
	if err := write(); err != nil {
		log.Fatal(err)
	}
}

func write() error {
	files, err := generate("../events")
	if err != nil {
		return err
	}
	if err := os.RemoveAll(eventsFolder); err != nil {
		return err
	}
	if err := os.Mkdir(eventsFolder, 0o750); err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(name, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// generate returns every file by its path, given the folder of package events' source.
func generate(source string) (map[string][]byte, error) {
	docs, err := readDocs(source)
	if err != nil {
		return nil, err
	}
	types := append(docs.facts(), docs.decisions()...)
	documents := map[string]any{"result.json": docs.result(), "asyncapi.json": describeAPI(types)}
	for _, eventType := range append(types, docs.archiveEvents()...) {
		documents[filepath.Join(eventsFolder, eventType.name+".json")] = eventType.structured()
	}
	files := map[string][]byte{}
	for name, document := range documents {
		content, err := json.MarshalIndent(document, "", "  ")
		if err != nil {
			return nil, err
		}
		files[name] = append(content, '\n')
	}
	// Reflection's references must point at where AsyncAPI keeps definitions.
	files["asyncapi.json"] = bytes.ReplaceAll(files["asyncapi.json"], []byte(`"#/$defs/`), []byte(`"#/components/schemas/`))
	return files, nil
}
