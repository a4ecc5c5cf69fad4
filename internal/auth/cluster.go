package auth

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/rs/zerolog"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/dynamic"

	"github.com/slipway-ml/slipway/internal/fault"
)

const (
	// remembered is how long the cluster's word holds, and so how long a withdrawn right may last.
	remembered = 10 * time.Second
	cacheSize  = 4096
	// maxTokenBytes leaves room for an identity provider's token with many groups.
	maxTokenBytes = 64 << 10

	// Reviews a second of tokens that have never been valid: for one peer, and for all. Five seconds' worth may come at once.
	peerReviews  = 10
	totalReviews = 40
	// userReviews is the same for what one token may do.
	userReviews = 50
)

// clusterTokens has the API server review tokens and rights.
type clusterTokens struct {
	client dynamic.Interface
	log    zerolog.Logger
	now    func() time.Time
	asking singleflight.Group

	// Junk has a cache of its own, so that it pushes out no user.
	users    *lru.Cache[digest, *user]
	refused  *lru.Cache[digest, time.Time]
	verdicts *lru.Cache[question, verdict]

	peers *lru.Cache[string, *rate.Limiter]
	total *rate.Limiter
}

func newClusterTokens(client dynamic.Interface, log zerolog.Logger) *clusterTokens {
	return &clusterTokens{
		client: client, log: log, now: time.Now, total: perSecond(totalReviews),
		users: newCache[digest, *user](), refused: newCache[digest, time.Time](),
		verdicts: newCache[question, verdict](), peers: newCache[string, *rate.Limiter](),
	}
}

func newCache[K comparable, V any]() *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](cacheSize) // fails only for a size below 1
	return cache
}

func perSecond(n int) *rate.Limiter { return rate.NewLimiter(rate.Limit(n), 5*n) }

func (c *clusterTokens) fresh(at time.Time) bool { return c.now().Sub(at) < remembered }

func (c *clusterTokens) identify(ctx context.Context, token, peer string) (Caller, error) {
	key := digestOf(token)
	return once(c, string(key[:]), func() (Caller, error) {
		before, known := c.users.Get(key)
		if known && c.fresh(before.reviewedAt) {
			return before, nil
		}
		if at, ok := c.refused.Get(key); ok && c.fresh(at) || len(token) > maxTokenBytes {
			return nil, notValid()
		}
		// A token that was valid goes ahead, so that a flood locks out nobody who is at work.
		if !known && !c.admitStranger(peer) {
			return nil, tooMany("too many unknown tokens have been tried; check yours, and try again")
		}
		answer, err := review(ctx, c, authenticationv1.SchemeGroupVersion.WithKind("TokenReview"),
			&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}})
		if err != nil {
			return nil, err
		}
		if !answer.Status.Authenticated {
			c.users.Remove(key)
			c.refused.Add(key, c.now())
			return nil, notValid()
		}
		u := &user{cluster: c, token: key, info: answer.Status.User, reviewedAt: c.now(), reviews: perSecond(userReviews)}
		c.users.Add(key, u)
		return u, nil
	})
}

func (c *clusterTokens) admitStranger(peer string) bool {
	c.peers.ContainsOrAdd(peer, perSecond(peerReviews))
	limiter, ok := c.peers.Get(peer)
	return ok && limiter.AllowN(c.now(), 1) && c.total.AllowN(c.now(), 1)
}

// once lets the calls with one key that overlap share an answer.
func once[T any](c *clusterTokens, key string, ask func() (T, error)) (T, error) {
	shared, err, _ := c.asking.Do(key, func() (any, error) { return ask() })
	answer, _ := shared.(T)
	return answer, err
}

func notValid() error {
	return fault.Permanent(fault.Unauthorized,
		"the token is wrong or has expired: neither Slipway nor the cluster knows it; get a new one, as with `kubectl create token SERVICEACCOUNT`")
}

func tooMany(message string) error { return fault.Permanent(fault.RateLimited, "%s", message) }
