//! A fleet: its template, and then each key's model as a value of its own, in the order of the keys.

use rmpv::{Value, ValueRef};

use super::Kind;
use super::container::{Reader, Writer};
use super::field::Field;
use super::plain::{Plain, record};
use crate::data::Shape;
use crate::error::{Result, ensure};
use crate::models::{Fleet, Forecaster, Hammerstein, Key, Member, Model, Narx};

impl Kind for Fleet {
    const NAME: &str = "fleet";

    fn write_to(&self, writer: &mut Writer) -> Result<()> {
        writer.push(self.write())?;
        self.iter().try_for_each(|(key, member)| writer.push(record! { key: key, member: member }))
    }

    fn read_from(reader: &mut Reader) -> Result<Self> {
        let (mut fleet, size) =
            reader.next("the fleet", |head| Ok((Self::read(head)?, head.get("size").read()?)))?;
        for _ in 0..size {
            reader.next("a member", |record| {
                fleet.insert(&record.get("key").read::<Key>()?, record.get("member").read::<Member>()?)
            })?;
        }
        ensure!(fleet.len() == size, "a key is there twice");
        Ok(fleet)
    }
}

/// The fleet without its members.
impl Plain for Fleet {
    fn write(&self) -> Result<Value> {
        record! { template: self.template(), shape: &self.shape, size: &self.len() }
    }

    fn read(record: Field) -> Result<Self> {
        let template: Member = record.get("template").read()?;
        let shape: Option<Shape> = record.get("shape").read()?;
        ensure!(template.shape().is_none_or(|known| Some(known) == shape), "the template must take the rows");
        shape.map_or(Ok(()), |shape| template.check_start(shape))?;
        let mut fleet = Self::new(template);
        fleet.shape = shape;
        Ok(fleet)
    }
}

impl Plain for Member {
    fn write(&self) -> Result<Value> {
        match self {
            Self::Filter(model) => record! { kind: Model::NAME, model: &**model },
            Self::Forecaster(forecaster) => record! { kind: Forecaster::NAME, model: &**forecaster },
            Self::Narx(plant) => record! { kind: Narx::NAME, model: &**plant },
            Self::Hammerstein(canceller) => record! { kind: Hammerstein::NAME, model: &**canceller },
        }
    }

    fn read(record: Field) -> Result<Self> {
        match record.get("kind").text()? {
            Model::NAME => record.get("model").read::<Model>().map(Self::from),
            Forecaster::NAME => record.get("model").read::<Forecaster>().map(Self::from),
            Narx::NAME => record.get("model").read::<Narx>().map(Self::from),
            Hammerstein::NAME => record.get("model").read::<Hammerstein>().map(Self::from),
            _ => Err(record.must_be("a filter, a forecaster or a system model")),
        }
    }
}

impl Plain for Key {
    fn write(&self) -> Result<Value> {
        Ok(match self {
            Self::Number(number) => (*number).into(),
            Self::Text(text) => Value::from(&**text),
        })
    }

    fn read(field: Field) -> Result<Self> {
        match field.value() {
            Some(ValueRef::Integer(number)) => number.as_i64().map(Self::Number),
            _ => field.text().ok().map(|text| Self::Text(text.into())),
        }
        .ok_or_else(|| field.must_be("text or a whole number of 64 bits"))
    }
}
