package config

import (
	"fmt"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

func FuzzBuildAgreesWithTheLibrary(f *testing.F) {
	lines := []string{"[a]", "[a.b]", "[[a]]", "[[a.b]]", "[a.b.c]", "a=1", "b=0x1_0", "a.b=true", "b.c='x'", "b={c.d=[1.5,{e=\"\\n\"}]}", "b={c=1,c=2}", "c=01", "b=[]"}
	f.Add("a=1979-05-27 # c")
	agree := func(t testing.TB, text string) {
		want := table{}
		err := toml.Unmarshal([]byte(text), &want)
		if got, ok := build([]byte(text)); ok != (err == nil) || ok && fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("%q gives %v, %t; want %v, %v", text, got, ok, want, err)
		}
	}
	for _, a := range lines {
		for _, b := range lines {
			for _, c := range lines {
				agree(f, a+"\n"+b+"\n"+c)
			}
		}
	}
	f.Fuzz(func(t *testing.T, text string) { agree(t, text) })
}
