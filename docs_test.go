package slipway

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/pkg/spec"
)

var (
	fenced     = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	codeSpan   = regexp.MustCompile("`[^`\n]*`")
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug  = regexp.MustCompile(`[^a-z0-9 _-]`)
	pageInCode = regexp.MustCompile(`\bdocs/[a-z/-]{2,}\.md(#[a-z-]+)?`)
)

// texts returns the repository's files with these extensions, by path.
func texts(t *testing.T, extensions ...string) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.Type().IsRegular() && slices.Contains(extensions, filepath.Ext(path)):
			text, err := os.ReadFile(path)
			found[path] = string(text)
			return err
		}
		return nil
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d files of %s (error: %v)", len(found), extensions, err)
	}
	return found
}

// targets returns what a page links to in the repository, from its root.
func targets(path, page string) (found []string) {
	prose := codeSpan.ReplaceAllString(fenced.ReplaceAllString(page, ""), "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		switch target := match[1]; {
		case strings.HasPrefix(target, "#"):
			found = append(found, path+target)
		case !strings.Contains(target, "://"):
			found = append(found, filepath.Join(filepath.Dir(path), target))
		}
	}
	return found
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (found []string) {
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		found = append(found, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return found
}

func TestEveryReferenceToAPageLeadsSomewhere(t *testing.T) {
	pages := texts(t, ".md")
	check := func(from string, targets []string) {
		for _, target := range targets {
			file, anchor, anchored := strings.Cut(target, "#")
			if _, err := os.Stat(file); err != nil {
				t.Errorf("%s: %v", from, err)
			} else if anchored && !slices.Contains(anchors(pages[file]), anchor) {
				t.Errorf("%s: %s has no heading %s", from, file, anchor)
			}
		}
	}
	for path, page := range pages {
		check(path, targets(path, page))
	}
	for path, code := range texts(t, ".go", ".yaml", ".txt", ".sh") {
		check(path, pageInCode.FindAllString(code, -1))
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	pages := texts(t, ".md")
	listed := targets("README.md", pages["README.md"])
	for path := range pages {
		if filepath.Dir(path) == "docs" && !slices.Contains(listed, path) {
			t.Errorf("README.md does not link to %s", path)
		}
	}
}

// samples returns the YAML documents in the pages' code blocks that start in a certain way, by page.
func samples(t *testing.T, start string) map[string][]string {
	t.Helper()
	found, starts := map[string][]string{}, regexp.MustCompile(`\A`+start)
	for path, page := range texts(t, ".md") {
		for _, block := range fenced.FindAllStringSubmatch(page, -1) {
			for sample := range strings.SplitSeq(block[2], "\n---\n") {
				if block[1] == "yaml" && starts.MatchString(sample) {
					found[path] = append(found[path], sample)
				}
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("no sample starts with %s", start)
	}
	return found
}

func TestTheDocumentsInThePagesAreValid(t *testing.T) {
	const head = "apiVersion: slipway.dev/v1\nkind: ModelService\nmetadata: {name: sample}\n"
	documents := samples(t, `apiVersion: slipway\.dev/`)
	// A spec that says what to run needs only its head.
	for path, specs := range samples(t, `spec:\n(  .*\n)*?  (image|build):`) {
		for _, text := range specs {
			documents[path] = append(documents[path], head+text)
		}
	}
	for path, texts := range documents {
		for _, text := range texts {
			if _, err := spec.ParseDocuments([]byte(text), spec.Options{LocalPaths: true}); err != nil {
				t.Errorf("%s: %v\n%s", path, err, text)
			}
		}
	}
}

func TestTheSettingsInThePagesAreKnown(t *testing.T) {
	for path, texts := range samples(t, `(target|kubernetes|policy|scope|retention|registry|runtimes|metrics):`) {
		for _, text := range texts {
			file := filepath.Join(t.TempDir(), "slipway.yaml")
			if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := config.Load(file, config.Default()); err != nil {
				t.Errorf("%s: %v\n%s", path, err, text)
			}
		}
	}
}
