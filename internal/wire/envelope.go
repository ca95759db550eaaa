// Package wire implements the low-level layer of the binary format in docs/format.md: the
// envelope with its checksums, and the encoding of primitive values.
package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"perceptron/internal/core"
)

const (
	magic         = "\x89PERCEP\n"
	latestVersion = 3
	// The header is the magic number, the version, the body's length and a checksum.
	headerSize, checksumSize = 24, 4
	minBufferSize            = 8192

	maxBodyLength uint64 = math.MaxInt64 / 2
)

var (
	byteOrder  = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func newCorruptError(message string) error {
	return errors.New("perceptron: the saved model is corrupt: " + message)
}

func newTruncatedError(size, minSize int64) error {
	return fmt.Errorf("perceptron: the saved model is truncated: it has %d bytes, expected at least %d: %w", size, minSize, io.ErrUnexpectedEOF)
}

// bufferPool holds buffers for whole files.
var bufferPool core.Pool[byte]

func appendChecksum(dst, data []byte) []byte {
	return byteOrder.AppendUint32(dst, crc32.Checksum(data, castagnoli))
}

// verifyChecksum checks the CRC-32C at the end of data, and returns data without it.
func verifyChecksum(section string, data []byte) ([]byte, error) {
	end := len(data) - checksumSize
	if actual, expected := crc32.Checksum(data[:end], castagnoli), byteOrder.Uint32(data[end:]); actual != expected {
		return nil, newCorruptError(fmt.Sprintf("the %s checksum is %#08x, expected %#08x", section, actual, expected))
	}
	return data[:end], nil
}

// WriteTo writes the body in its envelope. e must not be used afterwards.
func (e *Encoder) WriteTo(w io.Writer) (int64, error) {
	defer bufferPool.Put(e.file)
	body := e.file[headerSize:]
	header := byteOrder.AppendUint64(byteOrder.AppendUint32(append(e.file[:0], magic...), e.version), uint64(len(body)))
	appendChecksum(header, header)
	n, err := bytes.NewReader(appendChecksum(e.file, body)).WriteTo(w) // bytes.Reader detects a short write
	if err != nil {
		err = fmt.Errorf("perceptron: cannot save the model: %w", err)
	}
	return n, err
}

// Read reads r to EOF, verifies the envelope, and then calls decode with the body. It
// allocates in proportion to the bytes read, not to the length in the header.
func Read(r io.Reader, decode func(d *Decoder) error) (int64, error) {
	file, err := readUpTo(r, bufferPool.Get(minBufferSize)[:0], headerSize)
	var length int64
	if err == nil {
		length, err = parseHeader(file)
	}
	if err == nil {
		file, err = readUpTo(r, file, headerSize+length+checksumSize+1)
	}
	defer bufferPool.Put(file)
	n := int64(len(file))
	extra := n - headerSize - length - checksumSize
	switch {
	case err != nil:
		return n, err
	case extra < 0:
		return n, newTruncatedError(n, n-extra)
	case extra > 0:
		return n, newCorruptError(fmt.Sprintf("more data follows its expected length of %d bytes", n-extra))
	}
	body, err := verifyChecksum("body", file[headerSize:])
	if err != nil {
		return n, err
	}
	return n, decode(&Decoder{Version: byteOrder.Uint32(file[len(magic):]), rest: body})
}

// readUpTo appends to file until it has length bytes, or r reaches EOF.
func readUpTo(r io.Reader, file []byte, length int64) ([]byte, error) {
	for int64(len(file)) < length {
		if len(file) == cap(file) {
			file = bufferPool.Grow(file, int(min(length, 8*int64(len(file)), math.MaxInt)))
		}
		n, err := r.Read(file[len(file):min(length, int64(cap(file)))])
		file = file[:len(file)+n]
		if err == io.EOF {
			break
		} else if err != nil {
			return file, fmt.Errorf("perceptron: cannot read the saved model: %w", err)
		}
	}
	return file, nil
}

func parseHeader(header []byte) (int64, error) {
	prefix := string(header[:min(len(header), len(magic))])
	switch {
	case bytes.HasPrefix(bytes.TrimLeft(header, "\ufeff \t\r\n"), []byte("{")):
		return 0, errors.New("perceptron: this is not a model from WriteTo; it looks like JSON, which json.Unmarshal loads")
	case prefix != magic[:len(prefix)]:
		return 0, errors.New("perceptron: this is not a model from WriteTo")
	case len(header) < headerSize:
		return 0, newTruncatedError(int64(len(header)), headerSize)
	}
	if _, err := verifyChecksum("header", header); err != nil {
		return 0, err
	}
	version, length := byteOrder.Uint32(header[8:]), byteOrder.Uint64(header[12:])
	switch {
	case version == 0:
		return 0, newCorruptError(fmt.Sprintf("version 0 is out of range [1, %d]", latestVersion))
	case length > maxBodyLength:
		return 0, newCorruptError(fmt.Sprintf("body length %d is out of range [0, %d]", length, maxBodyLength))
	case version > latestVersion:
		return 0, fmt.Errorf("perceptron: the model was saved in version %d of the format, and this release reads up to %d; upgrade it", version, latestVersion)
	default:
		return int64(length), nil
	}
}
