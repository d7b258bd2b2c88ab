// Package provision puts subscribers into the MongoDB of free5GC or QORE, as their web consoles would.
package provision

import (
	"cmp"
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"pq5g/internal/nodeconfig"
)

// Layout says whose database it is.
type Layout string

// The layouts. QORE has the authentication data of Release 15, and free5GC v4 that of Release 17.
const (
	Free5GC Layout = "free5gc"
	QORE    Layout = "qore"
)

// Database is the name that the core's own deployment gives it.
func (l Layout) Database() string {
	if l == QORE {
		return "coran"
	}
	return "free5gc"
}

// The collections, which are named after the resources of TS 29.505 and TS 29.519.
const (
	authentication = "subscriptionData.authenticationData.authenticationSubscription"
	access         = "subscriptionData.provisionedData.amData"
	selection      = "subscriptionData.provisionedData.smfSelectionSubscriptionData"
	sessions       = "subscriptionData.provisionedData.smData"
	accessPolicy   = "policyData.ues.amData"
	sessionPolicy  = "policyData.ues.smData"
)

// documents returns those of the subscribers, by collection. Each may use every slice.
func (l Layout) documents(network nodeconfig.Network, list []nodeconfig.Subscriber) map[string][]bson.M {
	all := map[string][]bson.M{}
	slices, plmn := bySlice(network), network.MCC+network.MNC
	for _, s := range list {
		add := func(collection string, doc bson.M) {
			if doc["ueId"] = s.SUPI; strings.Contains(collection, ".provisionedData.") {
				doc["servingPlmnId"] = plmn
			}
			all[collection] = append(all[collection], doc)
		}
		add(authentication, l.credentials(s))
		var allowed []bson.M
		choices, policies := bson.M{}, bson.M{}
		for _, slice := range slices {
			allowed = append(allowed, slice.snssai)
			var infos []bson.M
			configurations, policy := bson.M{}, bson.M{}
			for _, dnn := range slice.dnns {
				infos = append(infos, bson.M{"dnn": dnn})
				escaped := strings.ReplaceAll(dnn, ".", "_") // as the UDR expects of a field's name
				configurations[escaped], policy[escaped] = dnnConfiguration(), bson.M{"dnn": dnn}
			}
			choices[slice.key], policies[slice.key] = bson.M{"dnnInfos": infos}, bson.M{"snssai": slice.snssai, "smPolicyDnnData": policy}
			add(sessions, bson.M{"singleNssai": slice.snssai, "dnnConfigurations": configurations})
		}
		add(access, bson.M{
			"gpsis": []string{"msisdn-" + strings.TrimPrefix(s.SUPI, "imsi-")}, "subscribedUeAmbr": ambr(),
			"nssai": bson.M{"defaultSingleNssais": allowed},
		})
		add(selection, bson.M{"subscribedSnssaiInfos": choices})
		add(accessPolicy, bson.M{"subscCats": []string{"pq5g"}})
		add(sessionPolicy, bson.M{"smPolicySnssaiData": policies})
	}
	return all
}

func (l Layout) credentials(s nodeconfig.Subscriber) bson.M {
	// The UDM uses the number that is stored, so it must be ahead of the USIM's: by one SEQ (TS 33.102 C.3.2).
	var last uint64
	_, _ = fmt.Sscanf(cmp.Or(s.SQN, "0"), "%x", &last) // checked on loading
	sqn := fmt.Sprintf("%012x", (last+32)%(1<<48))
	doc := bson.M{"authenticationMethod": "5G_AKA", "authenticationManagementField": "8000"}
	if l == QORE {
		doc["sequenceNumber"], doc["permanentKey"], doc["opc"] = sqn, bson.M{"permanentKeyValue": s.K}, bson.M{"opcValue": s.OPc}
		doc["milenage"] = bson.M{"op": bson.M{"opValue": ""}}
	} else {
		doc["sequenceNumber"], doc["encPermanentKey"], doc["encOpcKey"] = bson.M{"sqn": sqn, "sqnScheme": "GENERAL"}, s.K, s.OPc
	}
	return doc
}

// ambr is more than a lab can carry, so that it limits no measurement.
func ambr() bson.M { return bson.M{"uplink": "10 Gbps", "downlink": "10 Gbps"} }

func dnnConfiguration() bson.M {
	return bson.M{
		"pduSessionTypes": bson.M{"defaultSessionType": "IPV4", "allowedSessionTypes": []string{"IPV4"}},
		"sscModes":        bson.M{"defaultSscMode": "SSC_MODE_1", "allowedSscModes": []string{"SSC_MODE_1"}},
		"5gQosProfile":    bson.M{"5qi": 9, "priorityLevel": 8, "arp": bson.M{"priorityLevel": 8, "preemptCap": "NOT_PREEMPT", "preemptVuln": "NOT_PREEMPTABLE"}},
		"sessionAmbr":     ambr(),
	}
}

// slice is an S-NSSAI with all its data networks.
type slice struct {
	key    string
	snssai bson.M
	dnns   []string
}

func bySlice(network nodeconfig.Network) (all []*slice) {
	byKey := map[string]*slice{}
	for _, s := range network.AllSlices() {
		key := fmt.Sprintf("%02x%s", s.SST, s.SD)
		if byKey[key] == nil {
			byKey[key] = &slice{key: key, snssai: bson.M{"sst": int(s.SST), "sd": s.SD}}
			all = append(all, byKey[key])
		}
		byKey[key].dnns = append(byKey[key].dnns, s.DNN)
	}
	return all
}
