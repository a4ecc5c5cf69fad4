package httpapi

import (
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/auth"
	"github.com/slipway-ml/slipway/internal/openapi"
	"github.com/slipway-ml/slipway/internal/version"
	"github.com/slipway-ml/slipway/services/planner/page"
)

// handler's error becomes the answer, unless the answer has begun.
type handler func(w http.ResponseWriter, r *http.Request) error

// route has no default for needs, so none can be added without saying who may call it.
type route struct {
	needs  guard
	handle handler
}

// routes is every route but /healthz. Each has its description in [openapi.Operations].
func (s *Server) routes() map[string]route {
	const (
		namespace = "/v1/namespaces/{namespace}"
		service   = namespace + "/services/{kind}/{name}"
	)
	return map[string]route{
		"POST /v1/events":                               {rightOfEvent, s.postEvent},
		"GET " + namespace + "/requests/{key}":          {hasOnAny(auth.Get), s.getRequest},
		"GET " + namespace + "/requests/{key}/progress": {hasOnAny(auth.Get), s.streamProgress},
		"GET /v1/services":                              {listsAll, s.listServices},
		"GET " + namespace + "/services":                {hasOnAny(auth.List), s.listServices},
		"GET " + service:                                {has(auth.Get), s.getService},
		"GET " + service + "/history":                   {has(auth.Get), s.getHistory},
		"GET " + service + "/export":                    {has(auth.Get), s.getExport},
		"GET " + service + "/events":                    {has(auth.Get), s.streamEvents},
		"GET " + service + "/logs":                      {readsLog, s.streamLogs},
		"GET " + service + "/progress":                  {has(auth.Get), s.streamServiceProgress},
		"GET " + service + "/diff":                      {has(auth.Get), s.getDiff},
		"GET /v1/watch":                                 {listsAll, s.streamWatch},
		"GET " + namespace + "/watch":                   {hasOnAny(auth.List), s.streamWatch},
		"GET /v1/stages":                                {listsAll, s.getStages},
		"GET " + namespace + "/stages":                  {hasOnAny(auth.List), s.getStages},
		"GET /v1/inputs":                                {listsAll, s.listInputs},
		"GET " + namespace + "/inputs":                  {hasOnAny(auth.List), s.listInputs},
		"GET /v1/outdated":                              {listsAll, s.listOutdated},
		"GET " + namespace + "/outdated":                {hasOnAny(auth.List), s.listOutdated},
		"POST " + namespace + "/plan":                   {s.works(hasOnAny(auth.Apply)), s.postPlan},
		"GET " + namespace + "/gpus":                    {s.works(hasOnAny(auth.Apply)), s.getGPUs},
		"POST " + namespace + "/uploads/missing":        {s.uploads, s.postMissing},
		"PUT " + namespace + "/uploads/blobs/{digest}":  {s.uploads, s.putBlob},
		"POST " + namespace + "/uploads":                {s.uploads, s.postUpload},
		"POST /v1/gc":                                   {administrator, s.postCollect},
		"POST " + namespace + "/gc":                     {s.works(has(auth.Delete)), s.postCollect},
		"GET /v1/checkpoints":                           {listsAll, s.listCheckpoints},
		"GET " + namespace + "/checkpoints":             {has(auth.List), s.listCheckpoints},
		"DELETE " + namespace + "/checkpoints/{id}":     {s.works(has(auth.Delete)), s.deleteCheckpoint},
		"POST /v1/check":                                {administrator, s.postCheck},
		"GET /v1/openapi.json":                          {anyToken, getOpenAPI},
		"GET /v1/runtimes":                              {anyToken, s.getRuntimes},
		"GET /v1/info":                                  {anyToken, s.getInfo},
	}
}

// Patterns lists the routes that need a token, for tests that must cover each.
func Patterns() []string { return slices.Sorted(maps.Keys(new(Server).routes())) }

func (s *Server) mux() http.Handler {
	mux := http.NewServeMux()
	for pattern, route := range s.routes() {
		mux.Handle(pattern, s.adapt(s.guarded(route)))
	}
	mux.Handle("GET /healthz", s.adapt(s.getHealth))
	page.Register(mux)
	return mux
}

func (s *Server) getHealth(w http.ResponseWriter, r *http.Request) error {
	if err := s.env.Health(r.Context()); err != nil {
		return err
	}
	return reply(w, http.StatusOK, struct{}{})
}

var description = sync.OnceValues(openapi.JSON)

func getOpenAPI(w http.ResponseWriter, _ *http.Request) error {
	document, err := description()
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, document)
}

func (s *Server) getInfo(w http.ResponseWriter, r *http.Request) error {
	l, caller := s.env.Config.Limits, callerOf(r)
	return reply(w, http.StatusOK, api.Info{
		Version: version.String(), Target: string(s.env.Config.Target),
		Limits: api.Limits{DocumentBytes: l.DocumentBytes, Models: l.Models, Components: l.Components, ModelFiles: l.ModelFiles, UploadBytes: l.UploadBytes},
		Caller: api.Caller{Requester: caller.Requester(), Namespaces: caller.Confined(), ReadOnly: caller.ReadOnly()},
	})
}
