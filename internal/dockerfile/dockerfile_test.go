package dockerfile

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/slipway-ml/slipway/internal/fault"
)

const neutral = "# The engine's own frontend reads this file.\n"

func TestPinning(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("FROM a\r\n")
	for name, c := range map[string]struct {
		text    string
		options Options
		// images has * after those of any platform. want has <NAME> for each pin.
		images, want string
	}{
		"one stage":     {text: "from a:1 as X\nRUN echo FROM a:1", images: "a:1", want: "from <a:1> as X\nRUN echo FROM a:1"},
		"scratch":       {text: "FROM scratch\nCOPY --from=scratch / /\n", want: "FROM scratch\nCOPY --from=scratch / /\n"},
		"named as base": {text: "FROM a AS a\nFROM a\n", images: "a", want: "FROM <a> AS a\nFROM a\n"},
		"a later name":  {text: "FROM b AS a\nFROM a AS b\n", images: "b", want: "FROM <b> AS a\nFROM a AS b\n"},
		"arguments": {
			text:    "ARG V=1 NONE\nARG I=\"a:$V\"\nFROM ${I}-${NONE:-x}${UNDECLARED}\n",
			options: Options{Args: map[string]string{"V": "2", "UNDECLARED": "no"}},
			images:  "a:2-x", want: "ARG V=1 NONE\nARG I=\"a:$V\"\nFROM <a:2-x>\n",
		},
		"a stage's ARG is not global": {
			text: "ARG V=1\nFROM a AS one\nARG V=2\nFROM b:$V\n", images: "b:1", want: "ARG V=1\nFROM scratch AS one\nARG V=2\nFROM <b:1>\n",
		},
		"automatic arguments": {
			text:    "ARG TARGETARCH\nFROM a AS on-amd64\nFROM b:$TARGETOS-$TARGETVARIANT AS on-arm\nFROM on-$TARGETARCH\n",
			options: Options{Platform: "linux/arm/v6"},
			images:  "b:linux-v6", want: "ARG TARGETARCH\nFROM scratch AS on-amd64\nFROM <b:linux-v6> AS on-arm\nFROM on-arm\n",
		},
		"platforms": {
			text:   "FROM --platform=$BUILDPLATFORM form AS one\nFROM form\nCOPY --from=0 / /\n",
			images: "form*", want: "FROM --platform=$BUILDPLATFORM <form> AS one\nFROM <form>\nCOPY --from=0 / /\n",
		},
		"stages in any case": {
			text:   "FROM a AS Build\nFROM b AS Tools\nFROM BUILD\nCOPY --from=TOOLS / /\n",
			images: "a b", want: "FROM <a> AS Build\nFROM <b> AS Tools\nFROM build\nCOPY --from=TOOLS / /\n",
		},
		"a target": {
			text:    "FROM a AS one\nCOPY --from=x / /\nFROM b AS two\nFROM c\nCOPY --from=one / /\n",
			options: Options{Target: "TWO"},
			images:  "b", want: "FROM scratch AS one\nCOPY --from=x / /\nFROM <b> AS two\nFROM scratch\nCOPY --from=one / /\n",
		},
		"copies and mounts": {
			text: "FROM a AS one\nFROM b\nCOPY --link --from=\"c\" --chown=c c /c\n" +
				"RUN --mount=type=cache,target=/d --mount=\"target=/é d,From=d,ro\" --mount=from=one,target=/o --mount=from=c,dst=/c ls --from=e\n",
			images: "b c d a",
			want: "FROM <a> AS one\nFROM <b>\nCOPY --link --from=\"<c>\" --chown=c c /c\n" +
				"RUN --mount=type=cache,target=/d --mount=\"target=/é d,From=<d>,ro\" --mount=from=one,target=/o --mount=from=<c>,dst=/c ls --from=e\n",
		},
		"continuations": {
			text:   "  FROM \\ \n# b\n\n  a\\\nb\\\nc\nRUN \\\n  --mount=target=/x,\\\nfrom=d \\\n  true\n",
			images: "abc d", want: "  FROM \\ \n# b\n\n  \\\n\\\n<abc>\nRUN \\\n  --mount=target=/x,\\\nfrom=<d> \\\n  true\n",
		},
		"heredocs": {
			text:   "FROM a\nRUN --mount=from=b,target=/b <<EOF\nFROM c\nCOPY --from=d \\\nEOF\nCOPY --from=e / /\n",
			images: "a b e", want: "FROM <a>\nRUN --mount=from=<b>,target=/b <<EOF\nFROM c\nCOPY --from=d \\\nEOF\nCOPY --from=<e> / /\n",
		},
		"triggers": {
			text:   "FROM a AS one\nONBUILD COPY --from=b / /\nFROM one\nONBUILD COPY --from=c / /\n",
			images: "a b", want: "FROM <a> AS one\nONBUILD COPY --from=<b> / /\nFROM one\nONBUILD COPY --from=c / /\n",
		},
		"Windows": {
			text:   "\ufeff# syntax=docker/dockerfile:1\r\n# escape=`\r\nFROM `\r\n a\r\nCOPY --from=b c:\\ d:\\\r\n",
			images: "a b", want: "# escape=`\r\n" + neutral + "FROM `\r\n <a>\r\nCOPY --from=<b> c:\\ d:\\\r\n",
		},
		"UTF-16":                {text: utf16, images: "a", want: "FROM <a>\r\n"},
		"the official frontend": {text: "#syntax = docker.io/docker/dockerfile:1.4-labs\nFROM a\n", images: "a", want: neutral + "FROM <a>\n"},
		"another frontend":      {text: "# syntax=syntax\nFROM a\n", images: "syntax* a", want: "# syntax=<syntax>\nFROM <a>\n"},
		"only a comment":        {text: "# hello\n# syntax=x\nFROM a\n", images: "a", want: "# hello\n# syntax=x\nFROM <a>\n"},
		"ADD of a URL":          {text: "FROM a\nADD https://example.com/x /x\n", images: "a", want: "FROM <a>\nADD https://example.com/x /x\n"},
	} {
		t.Run(name, func(t *testing.T) {
			f, err := Parse("Dockerfile", []byte(c.text), c.options)
			if err != nil {
				t.Fatal(err)
			}
			var names []string
			marks := map[string]string{}
			for _, image := range f.Images() {
				marks[image.Name] = "<" + image.Name + ">"
				names = append(names, image.Name+map[bool]string{true: "*"}[image.AnyPlatform])
			}
			if got := strings.Join(names, " "); got != c.images {
				t.Errorf("the images are %q, want %q", got, c.images)
			}
			if got := f.Pinned(marks); got != c.want {
				t.Errorf("pinned, it is\n%q, want\n%q", got, c.want)
			}
			pinsAreAllThatIsPulled(t, f, c.options)
		})
	}
}

func pinsAreAllThatIsPulled(t *testing.T, f *File, o Options) {
	t.Helper()
	pins := map[string]string{}
	var want []Image
	for i, image := range f.Images() {
		pins[image.Name] = "registry.test/" + strings.Repeat("x", i+1) + "@sha256:" + strings.Repeat("0", 64)
		want = append(want, Image{pins[image.Name], image.AnyPlatform})
	}
	again, err := Parse("pinned", []byte(f.Pinned(pins)), o)
	if err != nil {
		t.Fatalf("%v in %q", err, f.Pinned(pins))
	}
	if !slices.Equal(again.Images(), want) || len(again.lines) != len(f.lines) {
		t.Errorf("%q pulls %v, want %v on %d lines", f.Pinned(pins), again.Images(), want, len(f.lines))
	}
}

func FuzzPinning(f *testing.F) {
	f.Add("# syntax=docker/dockerfile:1\n# escape=\\\nARG V=1\nFROM --platform=x a:$V \\\n AS one\nONBUILD COPY --from=d . .\nFROM one\nCOPY --from='b' / /\nRUN --mount=from=c,dst=/ <<E\nx\nE\n")
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := Parse("Dockerfile", []byte(text), Options{}); err == nil {
			pinsAreAllThatIsPulled(t, file, Options{})
		}
	})
}

func TestMistakes(t *testing.T) {
	for _, c := range []struct {
		text    string
		options Options
		want    string
	}{
		{text: "", want: "ci/Dockerfile: file with no instructions"},
		{text: "ARG A\n", want: "ci/Dockerfile: there is no FROM"},
		{text: "RUN true\n", want: "ci/Dockerfile:1: no build stage"},
		{text: "FROM a\n\nRUNN true\n", want: "ci/Dockerfile:3: unknown instruction: RUNN (did you mean RUN?)"},
		{text: "FROM a\nRUN <<EOF\ntrue\n", want: "ci/Dockerfile:2: unterminated heredoc"},
		{text: "FROM\n", want: "ci/Dockerfile:1: FROM requires"},
		{text: "ARG BASE\nFROM $BASE\n", want: "ci/Dockerfile:2: FROM $BASE is empty"},
		{text: "FROM a:$V\n", want: `ci/Dockerfile:1: "a:" is neither`},
		{text: "FROM ${A\n", want: "ci/Dockerfile:1: "},
		{text: "FROM a\nCOPY --from=1 / /\n", want: "ci/Dockerfile:2: there is no stage 1"},
		{text: "FROM a\nCOPY --from=$X / /\n", want: "ci/Dockerfile:2: --from takes no variables"},
		{text: "FROM a AS one\nCOPY --from=two / /\nFROM one AS two\n", want: "ci/Dockerfile:2: stage two depends on itself"},
		{text: "FROM a AS one\nFROM b AS two\n", options: Options{Target: "prod"}, want: `no stage "prod"; set spec.build.target to one of: one, two`},
		{text: "FROM a\n", options: Options{Target: "prod"}, want: "none has a name"},
		{text: "FROM a\n", options: Options{Args: map[string]string{"BUILDKIT_SYNTAX": "x"}}, want: "cannot be pinned"},
	} {
		_, err := Parse("ci/Dockerfile", []byte(c.text), c.options)
		if err == nil || !strings.Contains(err.Error(), c.want) || fault.Of(err).Reason != fault.InvalidBuild {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
	}
}
