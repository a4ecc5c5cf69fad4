// Package inpod is what runs in the pod of a build Job: first [Prepare] in the init image, then [Build] in the engine's.
package inpod

import (
	"path"
	"strconv"

	"github.com/slipway-ml/slipway/internal/engine/steps"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Where things are in the pod. All lie in one mount, which kaniko neither wipes nor puts in an image.
const (
	WorkDir    = "/.slipway"
	Program    = WorkDir + "/slipway"
	SecretsDir = WorkDir + "/secrets"
	LoginsDir  = WorkDir + "/logins"

	// LoginFile, or from an old kind of Secret LegacyLoginFile, is in each directory of LoginsDir.
	LoginFile       = "config.json"
	LegacyLoginFile = "dockercfg"
	// PlanFile is the plan's name in the listing that carries it, and in WorkDir.
	PlanFile = "plan.json"
	// MemorySetting is what raises the engine's limit.
	MemorySetting = "build.job.resources.limits.memory"
)

// Plan is all that the pod is told. It travels as an artifact, so it may be of any size and hold any text.
type Plan struct {
	steps.Recipe
	Engine spec.Engine `json:"engine"`
	Flags  []string    `json:"flags,omitempty"`
	// Context is the URI of the upload.
	Context string `json:"context"`
	// SecretIDs are those of the files in SecretsDir, by [SecretFile].
	SecretIDs []string `json:"secretIDs,omitempty"`
	// Registry is the platform's address.
	Registry string `json:"registry"`
	// Logins gives, for each repository, the directories in LoginsDir whose Docker configs are tried, in order.
	Logins map[string][]string `json:"logins,omitempty"`
	// CA holds private authorities, in PEM.
	CA string `json:"ca,omitempty"`
}

// SecretFile is the name in SecretsDir of a plan's i-th secret.
func SecretFile(i int) string { return strconv.Itoa(i) }

func inWorkDir(name string) string { return path.Join(WorkDir, name) }
