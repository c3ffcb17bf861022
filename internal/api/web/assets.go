package web

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
)

//go:embed assets
var assets embed.FS

// The system's MIME table varies between hosts, and a browser refuses a script served with the wrong type.
var assetTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := cmp.Or(r.PathValue("file"), "index.html")
	body, err := assets.ReadFile("assets/" + name)
	if err != nil {
		notFound(w, r)
		return
	}
	digest := sha256.Sum256(body)
	tag := fmt.Sprintf(`W/"%x"`, digest[:8])
	w.Header().Set("ETag", tag)
	w.Header().Set("Cache-Control", "no-cache")
	if strings.Contains(r.Header.Get("If-None-Match"), tag) {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	writeBody(w, cmp.Or(assetTypes[path.Ext(name)], "text/plain; charset=utf-8"), body)
}
