package testserver

import (
	"os/exec"
	"testing"
	"time"
)

// Alertmanager is a running Alertmanager, with clustering off, that passes its alerts to nobody.
type Alertmanager struct {
	*Process
	URL string
}

// An ActiveAlert is one that Alertmanager holds as firing.
type ActiveAlert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
}

// StartAlertmanager starts Alertmanager.
func StartAlertmanager(t testing.TB) *Alertmanager {
	t.Helper()
	program, dir, address := Find(t, "prometheus-alertmanager", "alertmanager"), Dir(t), "127.0.0.1:"+Port(t)
	config := WriteFile(t, dir, "alertmanager.yml", "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
	cmd := exec.Command(program, "--config.file", config, "--storage.path", dir, "--web.listen-address", address, "--cluster.listen-address=")
	server := &Alertmanager{Process: Start(t, cmd), URL: "http://" + address}
	server.WaitReady(t, func() error {
		_, err := server.Active()
		return err
	})
	return server
}

// Active lists the alerts that are firing.
func (a *Alertmanager) Active() ([]ActiveAlert, error) {
	return getJSON[[]ActiveAlert](a.URL + "/api/v2/alerts")
}
