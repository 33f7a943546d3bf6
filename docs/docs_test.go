package docs_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// squeezed returns text without white space.
func squeezed(text []byte) string { return strings.Join(strings.Fields(string(text)), "") }

// compiledSources returns the Go files that the go command does not skip.
func compiledSources(t *testing.T, root fs.FS) (sources []string) {
	t.Helper()
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if base := entry.Name(); entry.IsDir() && (base == "testdata" || base == "node_modules" || base[0] == '.' || base[0] == '_') {
			return fs.SkipDir
		}
		if path.Ext(name) != ".go" {
			return nil
		}
		source, err := fs.ReadFile(root, name)
		sources = append(sources, squeezed(source))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return sources
}

func TestGoBlocksAreExcerptsOfCompiledCode(t *testing.T) {
	root := os.DirFS("..")
	sources := compiledSources(t, root)
	pages, err := fs.Glob(root, "docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found the pages %v, %v", pages, err)
	}
	goBlock := regexp.MustCompile("(?s)```go\r?\n(.*?)```")
	for _, page := range append(pages, "README.md") {
		text, err := fs.ReadFile(root, page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range goBlock.FindAllSubmatch(text, -1) {
			excerpt := squeezed(block[1])
			if !slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, excerpt) }) {
				t.Errorf("%s has a block that is in no Go file:\n%s", page, block[1])
			}
		}
	}
}
