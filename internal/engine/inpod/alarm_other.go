//go:build !linux

package inpod

type alarm struct{}

func setAlarm(string) alarm { return alarm{} }
func (alarm) rang() bool    { return false }
func (alarm) close()        {}
