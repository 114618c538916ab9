//! JSON arrays whose elements are produced during serialization, so that they are never all in memory.

use std::cell::Cell;
use std::io::{self, Write};

use serde::ser::{Error as _, Serialize, SerializeSeq, Serializer};

/// Serializes the items of an iterator as an array.
pub(super) struct IteratorArray<I>(pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for IteratorArray<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// A callback that receives consecutive chunks of the elements of an array.
pub(super) type ChunkSink<'a, T> = &'a mut dyn FnMut(&[T]) -> io::Result<()>;

/// A function that passes every element of an array to a sink, and may fail.
type ChunkProducer<'a, T> = dyn Fn(ChunkSink<'_, T>) -> io::Result<()> + 'a;

/// Serializes the elements from a [`ChunkProducer`] as an array.
pub(super) struct StreamedArray<'a, T> {
    producer: Box<ChunkProducer<'a, T>>,
    json_writer: &'a JsonWriter,
}

/// Writes a JSON document that contains [`StreamedArray`] values.
#[derive(Default)]
pub(super) struct JsonWriter {
    /// The error from a failed producer. It is stored here because the serializer would keep only its message.
    producer_error: Cell<Option<io::Error>>,
}

impl JsonWriter {
    /// Returns an array that calls `producer` when it is serialized.
    pub fn create_array<'a, T>(
        &'a self,
        producer: impl Fn(ChunkSink<'_, T>) -> io::Result<()> + 'a,
    ) -> StreamedArray<'a, T> {
        StreamedArray { producer: Box::new(producer), json_writer: self }
    }

    /// Writes `document` and a newline. If a producer fails, returns its original error.
    pub fn write_document(&self, document: &impl Serialize, writer: &mut impl Write) -> io::Result<()> {
        serde_json::to_writer(&mut *writer, document)
            .map_err(|error| self.producer_error.take().unwrap_or_else(|| error.into()))?;
        writer.write_all(b"\n")
    }
}

impl<T: Serialize> Serialize for StreamedArray<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut sequence = serializer.serialize_seq(None)?;
        let mut serializer_error = None;
        let producer_result = (self.producer)(&mut |elements| {
            for element in elements {
                if let Err(error) = sequence.serialize_element(element) {
                    serializer_error = Some(error);
                    // This placeholder error only stops the producer.
                    return Err(io::ErrorKind::Other.into());
                }
            }
            Ok(())
        });
        if let Some(error) = serializer_error {
            return Err(error);
        }
        if let Err(error) = producer_result {
            self.json_writer.producer_error.set(Some(error));
            return Err(S::Error::custom("the producer of a streamed array failed"));
        }
        sequence.end()
    }
}
