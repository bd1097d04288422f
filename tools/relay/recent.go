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

// get returns an entry's value, or the zero value.
func (r *recent[K, V]) get(key K) V {
	if value, ok := r.young[key]; ok {
		return value
	}
	return r.old[key]
}

// take is get, and removes the entry.
func (r *recent[K, V]) take(key K) V {
	value := r.get(key)
	delete(r.young, key)
	delete(r.old, key)
	return value
}
