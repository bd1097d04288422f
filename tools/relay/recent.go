package relay

// recent is a map that forgets old entries. It keeps at least the last
// maxPending, and at most twice as many. The zero value is empty.
type recent[K comparable, V any] struct {
	young, old map[K]V
}

func (r *recent[K, V]) put(key K, value V) {
	if r.young == nil || len(r.young) >= maxPending {
		r.old, r.young = r.young, map[K]V{}
	}
	delete(r.old, key)
	r.young[key] = value
}

// take removes an entry and returns its value, or the zero value.
func (r *recent[K, V]) take(key K) V {
	value, ok := r.young[key]
	if !ok {
		value = r.old[key]
	}
	delete(r.young, key)
	delete(r.old, key)
	return value
}
