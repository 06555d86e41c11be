package style

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"testing"
)

// An initialiser may declare names, or assign a call's results that end in err.
func TestNoIfInitialiserHidesASideEffect(t *testing.T) {
	files := token.NewFileSet()
	inspect := func(node ast.Node) bool {
		if s, ok := node.(*ast.IfStmt); ok && s.Init != nil && !ordinary(s.Init) {
			t.Errorf("%s: give the initialiser a line of its own", files.Position(s.Pos()))
		}
		return true
	}
	if err := filepath.WalkDir("../../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err == nil {
			ast.Inspect(file, inspect)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
}

func ordinary(init ast.Stmt) bool {
	assign, ok := init.(*ast.AssignStmt)
	if !ok {
		return false
	}
	last, _ := assign.Lhs[len(assign.Lhs)-1].(*ast.Ident)
	return assign.Tok == token.DEFINE || last != nil && last.Name == "err"
}
