package simulate

// A job is a message in flight. It ends when the world's progress reaches finish.
type job struct {
	finish float64
	worker *worker
}

// jobs is a heap with the first to finish on top. container/heap would allocate for every message.
type jobs []job

func (h *jobs) push(j job) {
	*h = append(*h, j)
	heap, i := *h, len(*h)-1
	for ; i > 0 && heap[(i-1)/2].finish > j.finish; i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
	}
	heap[i] = j
}

func (h *jobs) pop() job {
	heap, n := *h, len(*h)-1
	first, last, i := heap[0], heap[n], 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		// Which child is the earlier is a coin toss, so it is added, not branched on. heap[n] is still last.
		right := 0
		if heap[child+1].finish < heap[child].finish {
			right = 1
		}
		child += right
		if heap[child].finish >= last.finish {
			break
		}
		heap[i] = heap[child]
	}
	heap[i], *h = last, heap[:n]
	return first
}
