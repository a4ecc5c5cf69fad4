package spec

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Build makes an image. It needs exactly one of Base, Dockerfile, Python, Bento and External.
type Build struct {
	// Context is a directory or an archive, or the URI of one, or of a git repository.
	Context string `json:"context,omitempty"`
	// ContextSecret names the Secret that holds the credentials for the context's origin, or for Yatai.
	ContextSecret string `json:"contextSecret,omitempty"`

	// Base is an image or "scratch". The context lands on it in /app, the working directory.
	Base string `json:"base,omitempty"`
	// Dockerfile is a path in the context.
	Dockerfile string  `json:"dockerfile,omitempty"`
	Python     *Python `json:"python,omitempty"`
	// Bento is NAME:VERSION. The context holds it; with no context, it comes from Yatai.
	Bento string `json:"bento,omitempty"`
	// External is the key under which an outside system will publish image-built.
	External string `json:"external,omitempty"`

	// Platform is OS/ARCH[/VARIANT]. It defaults to the target's, never the client's.
	Platform string `json:"platform,omitempty"`
	// Target is the Dockerfile's stage to build. The default is the last.
	Target string `json:"target,omitempty"`
	// Args are build arguments. They show in the image's history, so keep credentials in Secrets.
	Args map[string]string `json:"args,omitempty"`
	// Secrets are offered to the steps that mount them, and leave no trace in the image.
	Secrets []BuildSecret `json:"secrets,omitempty"`
	// ModelDelivery is the delivery of a Bento's models. The default is that of any model.
	ModelDelivery Delivery `json:"modelDelivery,omitempty"`
	// Compression is that of the layers that the build adds: gzip, the default, or estargz.
	Compression Compression `json:"compression,omitempty"`
	// Push sends the image to a repository of the request's own.
	Push *Push `json:"push,omitempty"`
	// Force has each request build anew, with no cache, even if there is an image for the same inputs.
	Force bool `json:"force,omitempty"`

	// Engine is one of those that the operator has set up.
	Engine Engine `json:"engine,omitempty"`
	// Cache, if false, keeps the build from reading and writing the cache in the registry.
	Cache *bool `json:"cache,omitempty"`
	// Timeout bounds the run of the engine.
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// Job shapes the pod of an engine that runs as a Kubernetes Job.
	Job *BuildJob `json:"job,omitempty"`
}

// Python builds an image for Python code that has no Dockerfile.
type Python struct {
	// Version is such as "3.12". The default is the context's .python-version, else the operator's.
	Version string `json:"version,omitempty"`
	// Requirements is the path in the context of a requirements file or a pyproject.toml.
	// The default is requirements.txt, else pyproject.toml, if there is one.
	Requirements string `json:"requirements,omitempty"`
	// SystemPackages are installed with apt-get.
	SystemPackages []string `json:"systemPackages,omitempty"`
}

// BuildSecret is one key of a Secret, which a step reads with RUN --mount=type=secret,id=ID.
type BuildSecret struct {
	ID string `json:"id"`
	// Secret names a Secret in the service's namespace.
	Secret string `json:"secret"`
	// Key defaults to ID.
	Key string `json:"key,omitempty"`
}

// Push is a repository that a request brings.
type Push struct {
	// Repository is HOST[:PORT]/PATH, with no tag.
	Repository string `json:"repository"`
	// Secret names the Docker config Secret that may push to it, and with which pods pull.
	Secret string `json:"secret,omitempty"`
	// PlainHTTP reaches it without TLS.
	PlainHTTP bool `json:"plainHTTP,omitempty"`
}

// Engine is what runs a Dockerfile.
type Engine string

// The engines. All but the daemon run as a Job in the service's namespace.
const (
	EngineDaemon   Engine = "buildkit-daemon"
	EngineBuildKit Engine = "buildkit"
	EngineRootless Engine = "buildkit-rootless"
	EngineKaniko   Engine = "kaniko"
)

// Compression is the form of an image's layers.
type Compression string

// The compressions. A runtime with the stargz snapshotter pulls estargz lazily; any other reads it as gzip.
const (
	CompressionNone    Compression = "none"
	CompressionGzip    Compression = "gzip"
	CompressionZstd    Compression = "zstd"
	CompressionEstargz Compression = "estargz"
)

// BuildJob shapes a build's pod. Each field is as in Kubernetes, and replaces the operator's
// default; labels, annotations, env and the entries of resources do so one by one.
type BuildJob struct {
	Resources          *corev1.ResourceRequirements `json:"resources,omitempty"`
	ServiceAccountName string                       `json:"serviceAccountName,omitempty"`
	Env                []corev1.EnvVar              `json:"env,omitempty"`
	Labels             map[string]string            `json:"labels,omitempty"`
	Annotations        map[string]string            `json:"annotations,omitempty"`
	Placement          `json:",inline"`
}
