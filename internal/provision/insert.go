package provision

import (
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
)

// Insert waits for the server at url, and adds the subscribers in place of any with their SUPIs.
func (l Layout) Insert(ctx context.Context, url string, network nodeconfig.Network, list []nodeconfig.Subscriber) (err error) {
	client, err := mongo.Connect(options.Client().ApplyURI(url))
	if err != nil {
		return fault.Wrap(fault.BadInput, err)
	}
	defer func() { err = errors.Join(err, client.Disconnect(context.WithoutCancel(ctx))) }()
	var supis []string
	for _, s := range list {
		supis = append(supis, s.SUPI)
	}
	for name, documents := range l.documents(network, list) {
		collection := client.Database(l.Database()).Collection(name)
		// Without the index the UDR reads a whole collection for each request.
		_, err := collection.Indexes().CreateOne(ctx, mongo.IndexModel{Keys: bson.M{"ueId": 1}})
		if err == nil {
			_, err = collection.DeleteMany(ctx, bson.M{"ueId": bson.M{"$in": supis}})
		}
		if err == nil {
			_, err = collection.InsertMany(ctx, documents)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
