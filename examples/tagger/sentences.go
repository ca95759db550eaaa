package main

import (
	"fmt"
	"os"
	"strings"
)

type sentence struct{ words, tags []string }

// sampleCorpus was written for this example, and is model-labeled.
const sampleCorpus = `The/DET cat/NOUN sleeps/VERB on/ADP the/DET warm/ADJ roof/NOUN
A/DET small/ADJ dog/NOUN runs/VERB to/ADP the/DET gate/NOUN
She/PRON reads/VERB a/DET long/ADJ letter/NOUN slowly/ADV
We/PRON walked/VERB along/ADP the/DET quiet/ADJ river/NOUN
The/DET old/ADJ baker/NOUN sleeps/VERB in/ADP a/DET chair/NOUN
They/PRON painted/VERB the/DET door/NOUN carefully/ADV
A/DET bird/NOUN sings/VERB in/ADP the/DET tall/ADJ tree/NOUN
He/PRON opened/VERB a/DET heavy/ADJ box/NOUN
The/DET train/NOUN stops/VERB at/ADP every/DET station/NOUN
She/PRON walked/VERB to/ADP the/DET market/NOUN quickly/ADV
Every/DET child/NOUN likes/VERB a/DET good/ADJ story/NOUN
The/DET old/ADJ clock/NOUN ticks/VERB loudly/ADV
We/PRON watch/VERB the/DET boats/NOUN from/ADP a/DET bridge/NOUN
The/DET watch/NOUN lies/VERB on/ADP a/DET shelf/NOUN
He/PRON painted/VERB a/DET small/ADJ boat/NOUN
Rain/NOUN falls/VERB on/ADP the/DET green/ADJ fields/NOUN
They/PRON waited/VERB patiently/ADV at/ADP the/DET corner/NOUN
A/DET young/ADJ farmer/NOUN feeds/VERB the/DET goats/NOUN
It/PRON rolled/VERB under/ADP the/DET table/NOUN
The/DET dog/NOUN waited/VERB quietly/ADV at/ADP the/DET door/NOUN`

func readSentences() (train, test []sentence, err error) {
	text := strings.NewReplacer("\n", "\n\n", " ", "\n", "/", "\t").Replace(sampleCorpus)
	if len(os.Args) > 1 {
		data, err := os.ReadFile(os.Args[1])
		if err != nil {
			return nil, nil, err
		}
		text = string(data)
	}
	var s sentence
	for i, line := range strings.Split(text+"\n", "\n") {
		word, tag, found := strings.Cut(strings.TrimSpace(line), "\t")
		switch {
		case found && !strings.Contains(tag, "\t"):
			s.words, s.tags = append(s.words, word), append(s.tags, tag)
		case word != "":
			return nil, nil, fmt.Errorf("line %d is %q; expected a word, a tab and a tag", i+1, line)
		case len(s.words) > 0 && (len(train)+len(test))%5 == 4:
			test, s = append(test, s), sentence{}
		case len(s.words) > 0:
			train, s = append(train, s), sentence{}
		}
	}
	if len(test) == 0 {
		return nil, nil, fmt.Errorf("sentence count is %d; expected at least 5, with a blank line after each", len(train))
	}
	return train, test, nil
}
