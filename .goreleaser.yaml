# `goreleaser release --snapshot --clean` builds everything into dist/.
version: 2
project_name: qscaled

builds:
  - main: ./cmd/qscaled
    env: [CGO_ENABLED=0]
    # scripts/test-package narrows this line to one platform.
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    hooks:
      post:
        - cmd: go run ./packaging/notices "{{ .Path }}" "{{ dir .Path }}/THIRD_PARTY_NOTICES"
          env: [CGO_ENABLED=0]

archives:
  - formats: [tar.gz]
    files:
      - src: "{{ dir .ArtifactPath }}/THIRD_PARTY_NOTICES"
        strip_parent: true
      - README.md
      - config.example.toml
      - docs
      - systemd/qscaled.service
      - systemd/docker.conf
      - systemd/units.conf
      - systemd/50-qscaled.rules
      - src: systemd/qscaled-systemd
        strip_parent: true
        info: {mode: 0755}
      - src: deploy/supervisor/qscaled-supervisor
        strip_parent: true
        info: {mode: 0755}

nfpms:
  - formats: [deb, rpm]
    file_name_template: "{{ .ConventionalFileName }}"
    description: Scales queue workers on Nomad, Docker Compose, Amazon ECS, Supervisor and systemd
    maintainer: qscaled maintainers
    section: admin
    recommends: [ca-certificates]
    contents:
      - src: "{{ dir .ArtifactPath }}/THIRD_PARTY_NOTICES"
        dst: /usr/share/doc/qscaled/THIRD_PARTY_NOTICES
        file_info: {mode: 0644}
      - src: systemd/qscaled.service
        dst: /usr/lib/systemd/system/qscaled.service
        file_info: {mode: 0644}
      - src: systemd/docker.conf
        dst: /usr/share/qscaled/docker.conf
        file_info: {mode: 0644}
      - src: systemd/units.conf
        dst: /usr/share/qscaled/units.conf
        file_info: {mode: 0644}
      - src: systemd/50-qscaled.rules
        dst: /usr/share/qscaled/50-qscaled.rules
        file_info: {mode: 0644}
      - src: systemd/qscaled-systemd
        dst: /usr/bin/qscaled-systemd
        file_info: {mode: 0755}
      - src: deploy/supervisor/qscaled-supervisor
        dst: /usr/bin/qscaled-supervisor
        file_info: {mode: 0755}
      - src: config.example.toml
        dst: /etc/qscaled/config.example.toml
        type: config
        file_info: {mode: 0644}
    scripts:
      postinstall: packaging/postinstall
      preremove: packaging/preremove

release:
  disable: true
