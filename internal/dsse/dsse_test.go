package dsse

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMessageIsThatOfTheSpecificationsExample(t *testing.T) {
	e := Envelope{PayloadType: "http://example.com/HelloWorld", Payload: []byte("hello world")}
	require.Equal(t, "DSSEv1 29 http://example.com/HelloWorld 11 hello world", string(e.Message()))
}

func TestPayload(t *testing.T) {
	holding := func(payload string) string {
		return `{"payloadType": "` + PayloadType + `", "payload": "` + payload + `"}`
	}
	for name, c := range map[string]struct{ data, payload, err string }{
		"unsigned":         {data: "safehelm-bundle 1", payload: "safehelm-bundle 1"},
		"other JSON":       {data: "{}", payload: "{}"},
		"standard base64":  {data: holding("+/8="), payload: "\xfb\xff"},
		"URL-safe base64":  {data: holding("-_8"), payload: "\xfb\xff"},
		"saved by Notepad": {data: "\ufeff" + holding("YQ==") + "\r\n", payload: "a"},
		"cut short":        {data: holding("YQ==")[:40], err: "cut short"},
		"another type":     {data: `{"payloadType": "application/vnd.in-toto+json"}`, err: "in-toto"},
	} {
		payload, err := Payload([]byte(c.data))
		if require.Equal(t, c.payload, string(payload), name); c.err == "" {
			require.NoError(t, err, name)
		} else {
			require.ErrorContains(t, err, c.err, name)
		}
	}
}
