package learn

// Bottleneck notices when more work in flight brings no more throughput.
type Bottleneck struct{}

// Pressure is how a pool stands.
type Pressure struct{}

// Interrupt drops the measurements under way.
func (b *Bottleneck) Interrupt() {}

// Add takes the next span.
func (b *Bottleneck) Add(Span, Pressure) {}
