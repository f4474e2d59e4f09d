package envelope

// Delivery is what a Builder asks, beyond its Sink, of whoever delivers its records.
type Delivery interface {
	// Attempt is the Sink for a record that has a smaller form. If the record is
	// too large, nothing of it is sent, and fits is false.
	Attempt(record *Record) (fits bool, err error)
	// Reject deals with a change that cannot be made a record. It returns nil to go on without it.
	Reject(change *UnfitChange) error
	// Release follows the last record of a huge event, of which nothing should be kept.
	Release()
}

// SetDelivery tells the Builder whom to ask. Without one, every record is taken to fit,
// and an unfit change is an error.
func (b *Builder) SetDelivery(delivery Delivery) { b.delivery = delivery }
