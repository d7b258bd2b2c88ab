package algo

import (
	"encoding/asn1"
	"fmt"
	"testing"
)

func TestCheckPublicKeyAgreesWithParsing(t *testing.T) {
	for _, name := range []string{"ML-DSA-44", "ML-DSA-65", "ML-DSA-87", "ML-DSA-44-Ed25519", "ML-KEM-512", "ECDSA-P256"} {
		der := must(MarshalPublicKey(newPair(name).Public))
		for change, apply := range map[string]func(*publicKeyInfo){
			"none":       func(*publicKeyInfo) {},
			"short":      func(k *publicKeyInfo) { k.Key.Bytes, k.Key.BitLength = k.Key.Bytes[1:], k.Key.BitLength-8 },
			"long":       func(k *publicKeyInfo) { k.Key.Bytes, k.Key.BitLength = append(k.Key.Bytes, 0), k.Key.BitLength+8 },
			"a bit less": func(k *publicKeyInfo) { k.Key.Bytes[len(k.Key.Bytes)-1], k.Key.BitLength = 0, k.Key.BitLength-1 },
			"parameters": func(k *publicKeyInfo) { k.Algorithm.Parameters = asn1.NullRawValue },
		} {
			info := must(splitPublicKey(append([]byte{}, der...)))
			apply(&info)
			changed := must(asn1.Marshal(info))
			_, _, want := ParseAnyPublicKey(changed)
			if got := CheckPublicKey(changed); fmt.Sprint(got) != fmt.Sprint(want) || (got == nil) != (change == "none") {
				t.Errorf("%s, %s: got %v, and parsing gives %v", name, change, got, want)
			}
		}
	}
}
