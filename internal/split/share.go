package split

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
)

// Share deals out requests evenly: of any hundred in a row, the canary gets exactly its percentage.
type Share struct {
	mu sync.Mutex
	// owed is in hundredths of a request.
	owed int
}

// Next reports whether the next request is the canary's.
func (s *Share) Next(percent int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.owed += percent; s.owed < 100 {
		return false
	}
	s.owed -= 100
	return true
}

func readPercent(file string) (int, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	percent, err := strconv.Atoi(strings.TrimSpace(string(data)))
	if err != nil || percent < 0 || percent > 100 {
		return 0, fmt.Errorf("%s must hold a number from 0 to 100", file)
	}
	return percent, nil
}
