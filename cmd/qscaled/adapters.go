package main

import "github.com/qscaled/qscaled/internal/config"

var catalog = config.Catalog{}
