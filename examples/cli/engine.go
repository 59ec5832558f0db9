package main

import (
	"errors"

	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/chart/helm3"
	"github.com/safehelm/safehelm/render/chart/helm4"
)

// engines are those that a release can keep. A new one gets the first.
func engines() []chart.Engine { return []chart.Engine{helm3.Engine(), helm4.Engine()} }

// engineFlag is the value of --engine.
type engineFlag struct{ chart.Engine }

func (*engineFlag) Type() string { return "string" }

func (f *engineFlag) Set(name string) error {
	for _, e := range engines() {
		if e.String() == name {
			f.Engine = e
			return nil
		}
	}
	return errors.New("it must be helm3 or helm4")
}
