// Package riskstudy measures, on public charts, how many harmful slips are
// stopped and how many harmless changes are held. It has only tests, which skip
// without their charts. docs/risks.md has the method and the figures.
package riskstudy
