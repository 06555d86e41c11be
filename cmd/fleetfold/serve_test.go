package main

import (
	"context"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

var announced = regexp.MustCompile(`http://(127\.0\.0\.1:\d+)\s`)

// scriptAddress is "address FILE". It sets $ADDRESS once a background command has written its URL there.
func scriptAddress(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		content, _ := os.ReadFile(ts.MkAbs(args[0]))
		if match := announced.FindSubmatch(content); match != nil {
			ts.Setenv("ADDRESS", string(match[1]))
			return
		}
	}
	ts.Fatalf("%s never held a URL", args[0])
}

// scriptFetch is "fetch STATUS PATH [TOKEN]". It prints what $ADDRESS answers, which must have that status.
func scriptFetch(ts *testscript.TestScript, _ bool, args []string) {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, "http://"+ts.Getenv("ADDRESS")+args[1], nil)
	ts.Check(err)
	if len(args) > 2 {
		request.Header.Set("Authorization", "Bearer "+args[2])
	}
	response, err := http.DefaultClient.Do(request)
	ts.Check(err)
	defer response.Body.Close()
	_, err = io.Copy(ts.Stdout(), response.Body)
	ts.Check(err)
	if strconv.Itoa(response.StatusCode) != args[0] {
		ts.Fatalf("the answer is %s", response.Status)
	}
}
