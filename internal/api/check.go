package api

// CheckResult is how one of the checks of an installation ended.
type CheckResult string

// The results.
const (
	CheckOK      CheckResult = "ok"
	CheckWarning CheckResult = "warning"
	CheckFailed  CheckResult = "failed"
	CheckSkipped CheckResult = "skipped"
)

// Check is one line of `slipway check`.
type Check struct {
	Name string `json:"name"`
	// Processes lists those that found this. It is empty for what the command or the API found itself.
	Processes []string    `json:"processes,omitempty"`
	Result    CheckResult `json:"result"`
	Message   string      `json:"message"`
	// Advice says what to do about a warning or a failure.
	Advice string `json:"advice,omitempty"`
}
